"""Two tox environments for each file in releases/: NAME runs the suite, NAME-proofs our tests."""

import re
from pathlib import Path

from tox.config.loader.memory import MemoryLoader
from tox.plugin import impl

RELEASES = Path(__file__).parent / "releases"
MAIN_TARGETS = ("verl", "agentlightning", "unirl")


@impl
def tox_extend_envs():
    names = sorted(file.stem for file in RELEASES.glob("*.txt"))
    return [*names, *(f"{name}-proofs" for name in names)]


@impl
def tox_add_env_config(env_conf):
    release = re.sub("-(proofs|bench|reach)$", "", env_conf.name)
    target = re.split(r"-(?:\d|latest|checkout)", release)[0]
    env_conf.add_constant("release", "the name of a file in releases/", release)
    env_conf.add_constant("target", "the framework under test", target)
    env_conf.loaders.append(MemoryLoader(labels=labels_of(env_conf.name)))


def labels_of(name):
    if name == "report":
        return ["releases", "neighbours"]
    if name.endswith("-proofs"):
        return ["proofs"]
    if name.endswith("-latest") or (RELEASES / f"{name}.txt").exists():
        return ["releases" if name.startswith(MAIN_TARGETS) else "neighbours"]
    return []
