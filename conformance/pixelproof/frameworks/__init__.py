"""Find a target by name. Its module imports no framework until a surface connects."""

import importlib
import re
import sys
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from pixelproof import Target
from pixelproof.api.errors import UsageError

ENTRY_POINTS = "pixelproof.frameworks"
BUILT_IN = {
    name: f"pixelproof.frameworks.{name.replace('-', '_')}:TARGET"
    for name in (
        "verl",
        "agentlightning",
        "unirl",
        "qwen-vl-utils",
        "huggingface",
        "trl",
        "ms-swift",
        "reference",
    )
}
# The libraries that can change what becomes of an image. A Result records their versions.
IMAGE_PATH = (
    *("pillow", "numpy", "torch", "torchvision", "transformers", "qwen-vl-utils"),
    *("datasets", "pyarrow", "pandas", "tensordict", "av", "decord", "torchcodec"),
)


@cache
def registered() -> dict[str, str]:
    """Each name that `--target` takes, with the object that it stands for."""
    others = metadata.entry_points(group=ENTRY_POINTS)
    return BUILT_IN | {point.name: point.value for point in others if point.name not in BUILT_IN}


def search_here(spec: str) -> None:
    """Let `package.module:NAME` be found in the working directory: last, to shadow nothing."""
    if ":" in spec and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


@cache
def load_target(spec: str) -> Target:
    module, colon, name = (BUILT_IN.get(spec) or registered().get(spec, spec)).partition(":")
    if not colon:
        choices = ", ".join(registered())
        raise UsageError(
            f"unknown target {spec!r}; choose from {choices}, or give package.module:NAME"
        )
    search_here(spec)
    try:
        target = getattr(importlib.import_module(module), name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UsageError(f"the target {spec} cannot be loaded: {cause}") from None
    if not isinstance(target, Target):
        raise UsageError(f"{spec} is a {type(target).__name__}, not a pixelproof.Target")
    return target


def is_installed(target: Target) -> bool:
    found = find_spec(target.module.partition(".")[0])
    return bool(found and found.origin)  # a bare folder of that name is no framework


def installed_targets() -> list[str]:
    """Every installed framework, less the shared libraries that one of the others depends on."""
    targets = {name: load_target(name) for name in registered() if name != "reference"}
    present = {name: target for name, target in targets.items() if is_installed(target)}
    needed = {name for target in present.values() for name in _dependencies(target)}
    chosen = [
        name
        for name, target in present.items()
        if not (target.shared and (target.distribution or target.name) in needed)
    ]
    if not chosen:
        raise UsageError(
            f"no framework is installed beside {sys.executable}; install one, as in "
            "pixelproof[verl], or try the suite with --target reference"
        )
    return chosen


def _dependencies(target: Target) -> set[str]:
    try:
        declared = metadata.requires(target.distribution or target.name) or []
    except metadata.PackageNotFoundError:
        declared = []
    names = (re.split(r"[^\w.-]", requirement)[0] for requirement in (*declared, *target.requires))
    return {name.lower().replace("_", "-") for name in names}
