"""What the engine asks of its worker: import a framework, connect to a surface, observe a job."""

import gc
import importlib
import time
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType

from pixelproof.model.job import Call, Job
from pixelproof.model.observation import Observation
from pixelproof.model.surface import Surface, Target
from pixelproof.model.versions import installed_version, is_met
from pixelproof.targets import load_target
from pixelproof.worker.failures import FRAMEWORK_FOLDERS
from pixelproof.worker.observe import observe_job


@dataclass(frozen=True)
class Identity:
    """The framework that `import` found, and how long that took."""

    version: str
    path: str
    seconds: float


@dataclass(frozen=True)
class Connected:
    missing: list[str]  # what has to be installed before the surface can run
    seconds: float


def identify(spec: str) -> Identity:
    """Import the framework, and say which one `import` found."""
    start = time.perf_counter()
    target = load_target(spec)
    module = importlib.import_module(target.module)
    for distribution in target.requires:
        metadata.version(distribution)
    if not module.__file__:
        raise ImportError(f"{target.module} is only a folder, {module.__path__[0]}")
    file = Path(module.__file__)
    path = file.parent if hasattr(module, "__path__") else file
    FRAMEWORK_FOLDERS[:] = [str(path)]
    return Identity(_version(target, module, file), str(path), time.perf_counter() - start)


def _version(target: Target, module: ModuleType, file: Path) -> str:
    """Return the installed version, unless `import` found a checkout that knows its own."""
    name = target.distribution or target.name
    recorded, own = installed_version(name), getattr(module, "__version__", None)
    installed = recorded and file.is_relative_to(str(metadata.distribution(name).locate_file("")))
    return str((recorded if installed else own or recorded) or "unknown")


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


def observe(spec: str, surface: str, job: Job) -> Observation:
    return observe_job(_call(spec, surface), job)
