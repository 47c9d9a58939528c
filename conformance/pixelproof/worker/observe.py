"""In the worker: give a job to a surface, and record what comes back."""

import io
import locale
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.api.errors import UsageError
from pixelproof.api.job import Call, ClipRef, Job, Ref, RowInput
from pixelproof.api.observation import Observation, Pixels, Returned
from pixelproof.api.tensors import ReturnedClip
from pixelproof.checks.truth import as_pixels
from pixelproof.worker import image_server
from pixelproof.worker.calls import METER
from pixelproof.worker.failures import failure_of

MOST_PIXELS = 60_000_000  # in one returned image; comparing a larger one would take minutes
_origin = cache(image_server.start_server)


def observe_job(call: Call, job: Job, least_area: int = 0) -> Observation:
    """Make the call. The surface may enlarge an image to `least_area` pixels."""
    most_pixels = _most_pixels(job, least_area)
    image_server.SERVED.clear()
    image_server.SERVED.update(job.served)
    METER.seconds, METER.mutations, METER.watching = 0.0, [], job.watch_inputs
    opened, rows = _opened(job), list[Returned]()
    try:
        # Python shows a warning once, unless this makes it forget; a dropped row needs its own.
        with _in_folder_and_locale(job), warnings.catch_warnings():
            rows += (observed_row(row, most_pixels) for row in call(opened))
    except UsageError:  # our own trouble, such as a full disk, and no fault of the framework
        raise
    except BaseException as error:  # sys.exit is one more way for a framework to crash
        return Observation(tuple(rows), failure_of(error), seconds=METER.seconds)
    mutation = next(iter(METER.mutations), "")
    return Observation(tuple(rows), mutation=mutation, seconds=METER.seconds)


def _most_pixels(job: Job, least_area: int) -> int:
    """Bound a returned image by the job's own, so that a run on small ones stays quick."""
    refs: list[Ref | ClipRef] = [ref for row in job.rows for ref in row.images]
    refs += (clip for row in job.rows for clip in row.clips)
    asked = (r.options.get("resized_width", 0) * r.options.get("resized_height", 0) for r in refs)
    areas = [2**20, least_area, *(prod(ref.size) for ref in refs), *asked]
    return min(4 * int(max(areas)), MOST_PIXELS)


def observed_row(returned: Returned, most_pixels: int = MOST_PIXELS) -> Returned:
    if isinstance(returned.error, UsageError):
        raise returned.error
    request = returned.request
    if request:
        images, clips = map(_pixels_of, request.images), map(_observed_clip, request.clips)
        request = request._replace(images=tuple(images), clips=tuple(clips))
    failure = failure_of(returned.error) if returned.error else None
    number = None if returned.id is None else int(returned.id)
    return returned._replace(
        id=number,
        images=tuple(_pixels_of(image, most_pixels) for image in returned.images),
        dropped=bool(returned.dropped),
        error=None,
        failure=failure,
        request=request,
        reward=None if returned.reward is None else float(returned.reward),
        clips=tuple(map(_observed_clip, returned.clips)),
    )


def _observed_clip(clip: ReturnedClip) -> ReturnedClip:
    return clip._replace(
        frames=tuple(map(_pixels_of, clip.frames)),
        times=None if clip.times is None else tuple(map(float, clip.times)),
        rate=None if clip.rate is None else float(clip.rate),
    )


def _check_size(image: Any, most_pixels: int) -> None:
    shape = image.size[::-1] if isinstance(image, Image.Image) else tuple(np.shape(image))
    if len(shape) > 1 and prod(shape[:2]) > most_pixels:
        raise ValueError(
            f"got an image of {shape[1]}x{shape[0]}, which is too large to compare: "
            f"the limit here is {most_pixels // 1_000_000} megapixels"
        )


def _pixels_of(image: Any, most_pixels: int = MOST_PIXELS) -> Pixels:
    _check_size(image, most_pixels)
    if isinstance(image, Image.Image):
        return as_pixels(image)
    pixels = np.asarray(image)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.size and (pixels.ndim == 2 or pixels.shape[2:] == (2,)):  # greyscale
        return as_pixels(Image.fromarray(pixels))
    if pixels.dtype.kind != "u" or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
        raise TypeError(f"got {pixels.dtype} of shape {pixels.shape} in place of an image")
    return pixels


def open_image(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def _opened(job: Job) -> Job:
    """Make the values that only the worker can: PIL objects, and URLs on its own server."""

    def value(kind: str, given: Any) -> Any:
        if isinstance(given, list):  # of a clip's frames
            return [value(kind, item) for item in given]
        if kind == "http":
            return _origin() + given
        return open_image(given) if kind == "pil" else given

    def ref(image: Ref) -> Ref:
        return image._replace(value=value(image.kind, image.value))

    def clips(row: RowInput) -> tuple[ClipRef, ...]:
        return tuple(clip._replace(value=value(clip.kind, clip.value)) for clip in row.clips)

    def rows(given: list[RowInput]) -> list[RowInput]:
        return [
            row._replace(
                images=list(map(ref, row.images)),
                clips=clips(row),
                later_samples=tuple(list(map(ref, images)) for images in row.later_samples),
            )
            for row in given
        ]

    shards = [rows(shard) for shard in job.shards]
    return job._replace(
        rows=[row for shard in shards for row in shard],
        shards=shards,
        files=dict(zip(job.files, shards, strict=False)),
        decoy_files={name: rows(given) for name, given in job.decoy_files.items()},
    )


@contextmanager
def _in_folder_and_locale(job: Job) -> Iterator[None]:
    """Switch to the job's working directory and locale.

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
