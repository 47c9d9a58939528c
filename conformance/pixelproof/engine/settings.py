"""What a run was asked to do, as plain data that can reach pytest-xdist's workers."""

import os
import shlex
import subprocess

from msgspec import Struct

EXAMPLES = {"quick": 0, "ci": 3, "deep": 60}  # random scenarios, for each law on each surface
DEFAULT_SAVE = "pixelproof-cases"
DEFAULT_TIMEOUT = 30.0


class Settings(Struct, frozen=True):
    targets: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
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


def choose_seed(profile: str, given: int | None) -> int:
    if given is not None:
        return given
    return int.from_bytes(os.urandom(3), "big") if profile == "deep" else 0


def replay_command(case: str, spec: str, settings: Settings, *flags: str) -> str:
    """Return the line that runs a case again, quoted for this platform's shell."""
    known = ["--known", settings.known] if settings.known else []
    words = ["pixelproof", "run", case, "--target", spec, *known, *flags]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
