"""What a run was asked to do, as plain data that can reach pytest-xdist's workers."""

import os
import shlex
import subprocess
from pathlib import Path

from msgspec import Struct

EXAMPLES = {"quick": 0, "ci": 4, "deep": 60}  # random scenarios, for each law on each surface
DEFAULT_SAVE = "pixelproof-cases"
DEFAULT_TIMEOUT = 30.0


class Settings(Struct, frozen=True):
    targets: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    select: str = ""  # the expression after -k
    profile: str = "ci"
    seed: int = 0
    strict: bool = False
    known: str | None = None
    save: str = DEFAULT_SAVE
    timeout: float = DEFAULT_TIMEOUT
    deadline: float | None = None  # by the wall clock, which processes share
    scratch: tuple[str, ...] = ()
    recording: bool = False  # new findings become entries, so each needs a shrunk witness
    surfaces: tuple[str, ...] = ()  # if not all
    base: str = ""  # the git commit whose findings fail nothing
    exit_first: bool = False
    overrides: tuple[str, ...] = ()  # for every training job


def choose_seed(profile: str, given: int | None) -> int:
    if given is not None:
        return given
    return int.from_bytes(os.urandom(3), "big") if profile == "deep" else 0


def replay_command(case: str, spec: str, settings: Settings, *flags: str) -> str:
    """Return the line that runs one case again."""
    return _command([case], spec, settings, *flags)


def rerun_command(spec: str, settings: Settings) -> str:
    """Return the line that runs the same tests again, on one target."""
    flags = ["--profile", settings.profile, "--seed", str(settings.seed)]
    flags += ["-k", settings.select] if settings.select else []
    return _command(list(settings.cases), spec, settings, *flags)


def _command(cases: list[str], spec: str, settings: Settings, *flags: str) -> str:
    """Add the options on which a verdict depends, and quote the line for this platform's shell."""
    words = ["pixelproof", "run", *cases, "--target", spec]
    words += ["--known", settings.known] if settings.known else []
    words += ["--base", settings.base] if settings.base else []
    words += (f"--set={override}" for override in settings.overrides)
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != DEFAULT_TIMEOUT else []
    for folder in settings.scratch if len(settings.scratch) > 1 else ():
        words += ["--scratch", str(Path(folder).parent)]
    words += flags
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
