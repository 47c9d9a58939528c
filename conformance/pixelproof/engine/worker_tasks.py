"""What runs in the worker: import a surface, check for a feature, call the surface."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pixelproof.engine.missing_packages import package_for
from pixelproof.model.job import Call, Job
from pixelproof.model.observation import Observation
from pixelproof.model.surface import Surface
from pixelproof.model.versions import is_met
from pixelproof.targets import load_target
from pixelproof.worker.calls import importing
from pixelproof.worker.failures import failure_of
from pixelproof.worker.observe import observe_job


@dataclass(frozen=True)
class Connected:
    missing: list[str]  # what has to be installed before the surface can run
    seconds: float


def _surface(spec: str, name: str) -> Surface:
    return next(each for each in load_target(spec).surfaces if each.name == name)


@cache
def _call(spec: str, name: str) -> Call:
    return _surface(spec, name).connect()


def connect(spec: str, name: str) -> Connected:
    """Import a surface's entry points, or else report the packages that it lacks."""
    start = time.perf_counter()
    missing = [requirement for requirement in _surface(spec, name).needs if not is_met(requirement)]
    try:
        if not missing:
            with importing():
                _call(spec, name)
    except Exception as error:
        if not (package := package_for(failure_of(error).raised, load_target(spec).module)):
            raise
        missing = [package]
    return Connected(missing, time.perf_counter() - start)


def check_feature(spec: str, name: str, position: int) -> bool:
    """Run one of a surface's feature checks. It goes by position: a lambda cannot be pickled."""
    return bool(feature_checks(_surface(spec, name))[position]())


def feature_checks(surface: Surface) -> list[Callable[[], bool]]:
    parts = (surface, *surface.limits, *surface.resizes.values())
    return [check for part in parts if (check := getattr(part, "holds", None))]


def decoder_problem(spec: str, name: str) -> str:
    """Say what keeps the framework from decoding video files, if anything does."""
    video = _surface(spec, name).video
    return video.decoder() if video and video.decoder else ""


def observe(spec: str, surface: str, job: Job) -> Observation:
    grids = _surface(spec, surface).resizes.values()
    least_area = max((grid.min_pixels for grid in grids), default=0)
    return observe_job(_call(spec, surface), job, least_area)


def imports_any(spec: str, files: list[Path]) -> bool:
    """Whether one of the files is a module that has been imported, or is no module at all."""
    package = load_target(spec).module.partition(".")[0]
    own = (each for name, each in list(sys.modules.items()) if name.partition(".")[0] == package)
    imported = {Path(each.__file__).resolve() for each in own if getattr(each, "__file__", None)}  # type: ignore[arg-type]
    return any(file.suffix != ".py" or file in imported for file in files)


def load(spec: str) -> None:
    load_target(spec)
