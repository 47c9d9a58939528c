"""What the engine asks of its worker: connect to a surface, look at the code, observe a job."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from pixelproof.model.job import Call, Job
from pixelproof.model.observation import Observation
from pixelproof.model.surface import Surface
from pixelproof.model.versions import is_met
from pixelproof.targets import load_target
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
    """Import a surface's entry points, unless a package that it `needs` is missing."""
    start, target = time.perf_counter(), load_target(spec)
    needs = _surface(spec, name).needs
    missing = [requirement for requirement in needs if not is_met(requirement)]
    try:
        if not missing:
            _call(spec, name)
    except ModuleNotFoundError as error:
        # Such a surface reaches deep into its framework, which may import more than it declares.
        package = (error.name or "").partition(".")[0]
        if not (needs and package) or package == target.module.partition(".")[0]:
            raise
        missing = [package]
    gc.freeze()  # or every full collection walks the million objects of the framework's import
    return Connected(missing, time.perf_counter() - start)


def look(spec: str, name: str, place: int) -> bool:
    """Ask one of a surface's `holds`. It is sent by its place, since a lambda has no pickle."""
    holds = looks_of(_surface(spec, name))[place]
    return bool(holds())


def looks_of(surface: Surface) -> list[Callable[[], bool]]:
    parts = (surface, *surface.limits, *surface.resizes.values())
    return [holds for part in parts if (holds := getattr(part, "holds", None))]


def decoder_problem(spec: str, name: str) -> str:
    """Say what keeps the framework from decoding video files, if anything does."""
    video = _surface(spec, name).video
    return video.decoder() if video and video.decoder else ""


def observe(spec: str, surface: str, job: Job) -> Observation:
    grids = _surface(spec, surface).resizes.values()
    least_area = max((grid.min_pixels for grid in grids), default=0)
    return observe_job(_call(spec, surface), job, least_area)


def load(spec: str) -> None:
    load_target(spec)
