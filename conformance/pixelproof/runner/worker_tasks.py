"""What runs in the worker: import a surface, check for a feature, call the surface."""

import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pixelproof.api.job import Call, Job
from pixelproof.api.observation import Observation
from pixelproof.api.surface import Surface
from pixelproof.frameworks import load_target
from pixelproof.worker.calls import importing
from pixelproof.worker.observe import observe_job


def _surface(spec: str, name: str) -> Surface:
    return next(surface for surface in load_target(spec).surfaces if surface.name == name)


@cache
def _call(spec: str, name: str) -> Call:
    return _surface(spec, name).connect()


def connect(spec: str, name: str) -> None:
    """Import a surface's entry points."""
    with importing():
        _call(spec, name)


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


def imported(spec: str, files: list[Path], names: list[str]) -> Path | None:
    """Return one of the files that has been imported, or that one of these imports would reach."""
    wanted = {file.name for file in files}
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    paths = {Path(file).resolve() for file in loaded if file and Path(file).name in wanted}
    found = (find_spec(name) for name in names if name.isidentifier() and name not in sys.modules)
    origins = [Path(spec.origin).resolve() for spec in found if spec and spec.origin]
    paths.update(origin.parent if origin.stem == "__init__" else origin for origin in origins)
    return next((file for file in files if paths.intersection((file, *file.parents))), None)


def load(spec: str) -> None:
    load_target(spec)
