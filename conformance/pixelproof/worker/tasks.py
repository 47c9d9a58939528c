"""What the worker does on request: import a framework, connect to a surface, observe a job."""

import gc
import importlib
import io
import locale
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.core.job import Job, Ref, Returned, RowInput
from pixelproof.core.known import installed_version
from pixelproof.core.observation import Failure, Observation, Seen
from pixelproof.core.surface import Target
from pixelproof.core.truth import as_pixels
from pixelproof.targets import load_target
from pixelproof.worker import loopback
from pixelproof.worker.calls import METER

Call = Callable[[Any], Iterable[Returned]]
_framework_folders: list[str] = []
_origin = cache(loopback.start_server)


@dataclass(frozen=True)
class Identity:
    version: str
    path: str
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
    _framework_folders[:] = [str(path)]
    return Identity(_version(target, module, file), str(path), time.perf_counter() - start)


def _version(target: Target, module: ModuleType, file: Path) -> str:
    """The installed record, unless `import` found a checkout that knows its own version."""
    name = target.distribution or target.name
    recorded, own = installed_version(name), getattr(module, "__version__", None)
    installed = recorded and file.is_relative_to(str(metadata.distribution(name).locate_file("")))
    return str((recorded if installed else own or recorded) or "unknown")


@cache
def _call(spec: str, surface: str) -> Call:
    return next(each for each in load_target(spec).surfaces if each.name == surface).connect()


def connect(spec: str, surface: str) -> float:
    """Import a surface's entry points. Returns the seconds that it took."""
    start = time.perf_counter()
    _call(spec, surface)
    gc.freeze()  # or every full collection walks the million objects of the framework's import
    return time.perf_counter() - start


def observe(spec: str, surface: str, job: Job) -> Observation:
    loopback.SERVED.clear()
    loopback.SERVED.update(job.served)
    METER.watching = job.watch_inputs
    with _setting(job):
        return observe_call(_call(spec, surface), _opened(job))


def observe_call(call: Call, job: object) -> Observation:
    METER.seconds, METER.mutations = 0.0, []
    try:
        rows = tuple(map(seen_of, call(job)))
    except BaseException as error:  # sys.exit is one more way for a framework to crash
        return Observation(failure=failure_of(error), seconds=METER.seconds)
    finally:
        empty_caches()
    return Observation(rows, mutation=next(iter(METER.mutations), ""), seconds=METER.seconds)


def failure_of(error: BaseException) -> Failure:
    # Frames without columns: finding those costs more than loading an image, for each lost row.
    frames = traceback.StackSummary.extract(traceback.walk_tb(error.__traceback__))
    own = [frame for frame in frames if frame.filename.startswith(tuple(_framework_folders))]
    if not own and isinstance(error.__cause__, StopIteration):
        return failure_of(error.__cause__)  # a target's generator made a RuntimeError of it
    report = traceback.TracebackException(type(error), error, None, limit=-6)
    report.stack = traceback.StackSummary.from_list(frames[-6:])
    where = f"{Path(own[-1].filename).name}:{own[-1].lineno} {own[-1].name}" if own else ""
    cause = f", from {type(error.__cause__).__name__}: {error.__cause__}" if error.__cause__ else ""
    return Failure(
        ending="raised" if isinstance(error, Exception) else "died",
        summary=f"{type(error).__name__}: {error}{cause}"[:800],
        where=where,
        traceback="".join(report.format())[-3000:],
    )


def seen_of(returned: Returned) -> Seen:
    images = tuple(
        as_pixels(image) if isinstance(image, Image.Image) else np.asarray(image)
        for image in returned.images
    )
    for pixels in images:
        if pixels.dtype.kind != "u" or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
            raise TypeError(f"got {pixels.dtype} of shape {pixels.shape} in place of an image")
    failure = failure_of(returned.error) if returned.error else None
    number = None if returned.id is None else int(returned.id)
    return Seen(number, images, returned.text, bool(returned.dropped), failure, returned.mutation)


def open_image(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def _opened(job: Job) -> Job:
    """Make what cannot cross the seam: PIL objects, and URLs on this process's own server."""

    def ref(image: Ref) -> Ref:
        if image.kind == "http":
            return image._replace(value=_origin() + image.value)
        return image._replace(value=open_image(image.value)) if image.kind == "pil" else image

    def rows(given: list[RowInput]) -> list[RowInput]:
        return [row._replace(images=list(map(ref, row.images))) for row in given]

    shards = [rows(shard) for shard in job.shards]
    return job._replace(
        rows=[row for shard in shards for row in shard],
        shards=shards,
        files=dict(zip(job.files, shards, strict=False)),
        decoy_files={name: rows(given) for name, given in job.decoy_files.items()},
    )


@contextmanager
def _setting(job: Job) -> Iterator[None]:
    """The job's working directory and locale.

    In the C locale `open()` no longer defaults to UTF-8 while file names still do, as on Windows.
    """
    home, usual = Path.cwd(), locale.setlocale(locale.LC_CTYPE)
    switch = job.legacy_locale and sys.platform != "win32"
    os.chdir(job.folder)
    if switch:
        locale.setlocale(locale.LC_CTYPE, "C")
    try:
        yield
    finally:
        if switch:
            locale.setlocale(locale.LC_CTYPE, usual)
        os.chdir(home)


def empty_caches() -> None:
    """Keep scratch space flat. What Windows still holds open goes on a later call."""
    shutil.rmtree(os.environ["HF_DATASETS_CACHE"], ignore_errors=True)
