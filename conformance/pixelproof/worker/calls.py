"""Helpers for a surface's calls: time the framework, watch its inputs, keep rows apart."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.api.errors import UsageError
from pixelproof.api.job import Job, Ref
from pixelproof.api.observation import Returned


@dataclass
class Meter:
    """What `framework` has noted during the current call."""

    seconds: float = 0.0
    watching: bool = False  # copying inputs is costly, and only the repeat law asks for it
    mutations: list[str] = field(default_factory=list)


METER = Meter()  # a worker makes one call at a time


def snapshot(value: Any, path: str = "input") -> dict[str, Any]:
    """Copy every leaf of a nested input, by the path that leads to it."""
    if isinstance(value, Image.Image):
        return {path: (value.mode, value.size, value.tobytes())}
    if hasattr(value, "detach"):
        value = value.detach().numpy()
    if isinstance(value, np.ndarray) and value.dtype != object:
        return {path: (value.shape, value.tobytes())}
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, list | tuple | np.ndarray):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        return {path: value if isinstance(value, str | bytes | int | float) else id(value)}
    parts = (snapshot(item, f"{path}[{key!r}]") for key, item in value.items())
    return {leaf: content for part in parts for leaf, content in part.items()}


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [
        f"{path} was "
        + ("added" if path not in before else "changed" if path in after else "removed")
        for path in before | after
        if before.get(path) != after.get(path)
    ]


@contextmanager
def framework(watch: object = None) -> Iterator[None]:
    """Put this around the framework's own calls. `watch` is an input that they must not change."""
    watch = watch if METER.watching else None
    before = snapshot(watch)
    start = time.perf_counter() - METER.seconds  # so that blocks may nest
    try:
        yield
    finally:
        METER.seconds = time.perf_counter() - start
    METER.mutations += changes(before, snapshot(watch))


@contextmanager
def importing() -> Iterator[None]:
    """Put this around the import of a framework, whose million objects are never garbage.

    Each full collection would walk them all, and in a forked process copy their memory.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def attempt(row: int, load: Callable[[], Sequence[Any]], text: str | None = None) -> Returned:
    """Load one row's images. An exception stays with that row, so the others are still judged."""
    return attempt_row(row, lambda: Returned(row, load(), text))


def attempt_row(row: int, load: Callable[[], Returned]) -> Returned:
    """Like `attempt`, for a row that has more than images."""
    earlier = len(METER.mutations)
    try:
        returned = load()
    except UsageError:  # ours, not the framework's
        raise
    except Exception as error:
        returned = Returned(row, error=error)
    own, METER.mutations[earlier:] = METER.mutations[earlier:], []
    return returned._replace(mutation=own[0] if own else "")


def plain_value(image: Ref) -> Any:
    return image.value


def each_image(
    load: Callable[[Any], Any], argument: Callable[[Ref], Any] = plain_value
) -> Callable[[Job], list[Returned]]:
    """Make the call of a loader that takes one image at a time: `load(argument(image))`."""

    def one(image: Ref) -> Any:
        given = argument(image)
        with framework(given):
            return load(given)

    def row_of(images: list[Ref]) -> Callable[[], list[Any]]:
        return lambda: [one(image) for image in images]

    return lambda job: [attempt(row.id, row_of(row.images)) for row in job.rows]
