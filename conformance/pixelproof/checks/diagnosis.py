"""Describe the damage to an image that broke the pixels law."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from pixelproof.api.kinds import Kind
from pixelproof.api.observation import Pixels
from pixelproof.api.resize import Chain, Either, Grid, Resize
from pixelproof.checks.pixels import (
    TOLERANCE,
    along,
    colour_gap,
    distance,
    format_size,
    match,
    size_of,
)
from pixelproof.checks.truth import Readings, TrueImage, Truth, as_rgb, mean_colour
from pixelproof.checks.violation import Violation, describe_image

# How close an image must be to be recognised. It changes a finding's text, never the verdict.
RECOGNISABLE = 16.0


def _seen(kind: Kind, cause: str, actual: str, signature: str = "") -> Violation:
    """Say what happened to an image. `mismatch` adds what was expected, and where."""
    return Violation(kind, cause, "", actual, signature)


def mismatch(truth: Truth, number: int, image: TrueImage, pixels: Pixels) -> Violation:
    """Describe an image that matched none of its readings."""
    diagnosis = diagnose(image, pixels, _pictures_in(truth))
    if diagnosis.kind == "resized" and _is_resized_twice(image, pixels, truth.processor_resize):
        diagnosis = _seen("resized", "resized twice", f"{diagnosis.actual} by the processor")
    elif diagnosis.kind != "wrong-image" and _is_rounded_too_coarsely(image, pixels):
        diagnosis = replace(diagnosis, signature="rounded to twice the grid first")
    wanted, expected = None, "an exception or a dropped row"
    if image.readings:
        only = len(image.readings) == 1 or not pixels.size
        wanted = next(iter(image.readings.values())) if only else nearest(image.readings, pixels)
        resized = image.resize and not image.resize.leaves(size_of(wanted))
        how = "resized to the patch grid" if resized else "bit for bit"
        expected = f"the {format_size(wanted)} image, {how}"
    return replace(
        diagnosis,
        expected=expected,
        traits=(image.traits,),
        row=number,
        reference=describe_image(image),
        pictures=(wanted, pixels if pixels.size else None),
        bad_row=not image.readings,
    )


def _pictures_in(truth: Truth) -> Iterator[tuple[str, TrueImage]]:
    for number, row in truth.rows.items():
        for position, image in enumerate(row.images):
            yield f"image {position} of row {number}", image
        for position, clip in enumerate(row.clips):
            for at, frame in clip.frames.items():
                yield f"frame {at} of clip {position} of row {number}", frame


def _is_resized_twice(image: TrueImage, pixels: Pixels, processor: Resize | None) -> bool:
    """Whether the processor has undone the size that a row asked the loader for."""
    if not (image.resize and processor):
        return False
    return match(image.readings, pixels, Chain(image.resize, processor)) is not None


def _is_rounded_too_coarsely(image: TrueImage, pixels: Pixels) -> bool:
    """Whether a frame of a list was loaded on a grid with steps twice as long, and then resized."""
    match image.resize:
        case Either(Chain(Grid() as loader, then)):
            areas = loader.min_pixels, 4 * loader.min_pixels  # a given one, or the default
            coarse = (replace(loader, step=2 * loader.step, min_pixels=area) for area in areas)
            return any(match(image.readings, pixels, Chain(grid, then)) for grid in coarse)
    return False


def damaged_copy(number: int, image: TrueImage, picture: Pixels, copy: Pixels) -> Violation:
    """Describe an image that is right, beside a second frame or a thumbnail that is not."""
    what = "second frame" if copy.shape == picture.shape else "thumbnail"
    return Violation(
        kind="pixels-changed",
        cause=f"other {what}",
        expected=f"the same image in its {what}",
        actual=f"a {what} that is {distance(picture, copy):.1f} levels from it on average",
        traits=(image.traits,),
        row=number,
        reference=describe_image(image),
        pictures=(picture, copy),
    )


def diagnose(
    image: TrueImage, actual: Pixels, others: Iterable[tuple[str, TrueImage]]
) -> Violation:
    """Try each explanation in turn: a decoy, a border, another image, a common mistake."""
    if not actual.size:
        return _seen("pixels-missing", "empty image", f"an image of {format_size(actual)}")
    own = match(image.readings, actual, image.resize)

    def fit(readings: Readings, resize: Resize | None) -> float:
        """Return the gap to another image, if that fits better than the image's own truth."""
        found = match(readings, actual, resize)
        return found.gap if found and (own is None or found.gap < own.gap) else math.inf

    decoys = {name: fit(readings, image.resize) for name, readings in image.decoys().items()}
    if min(decoys.values(), default=math.inf) < math.inf:
        return _decoy(min(decoys, key=decoys.__getitem__))
    if padding := _padding(image, actual):
        return padding
    for name, readings in image.decoys().items():
        if _padding(replace(image, readings=readings), actual):
            return _decoy(name)
    truth = nearest(image.readings, actual) if image.readings else None
    if truth is not None and image.resize:
        routes = image.resize.routes_to(size_of(truth), size_of(actual))
        if routes and routes[0][-1].crop:  # only the part that is kept can be recognised
            truth = along(routes[0], truth)
    is_near = truth is not None and distance(truth, actual) <= RECOGNISABLE
    # A tiny image that is a little off can equal another one by chance.
    if not (is_near and truth is not None and truth.size < 64):
        for description, other in _likeliest(others, actual):
            if other is not image and fit(other.readings, other.resize) < math.inf:
                return _seen("wrong-image", "another image", f"the pixels of {description}")
    if truth is None:
        detail = f"a {format_size(actual)} image, from a file that is missing or corrupt"
        return _seen("wrong-image", "picture from a bad file", detail)
    for mistake, changed in _common_mistakes(truth):
        if distance(changed, actual) < min(TOLERANCE, distance(truth, actual) / 4):
            return _seen("pixels-changed", mistake, f"the image {mistake}")
    return _damage(truth, actual, image.resize)


def _decoy(name: str) -> Violation:
    way = name.partition(" ")[0]
    return _seen("wrong-image", f"decoy {way}", f"the pixels of the decoy {name}")


def _likeliest(
    images: Iterable[tuple[str, TrueImage]], actual: Pixels
) -> list[tuple[str, TrueImage]]:
    """Pick the images of much the same colour, the nearest first.

    Otherwise a fault in every image would have each compared with all the others.
    """
    colour = mean_colour(actual)
    gaps = [(colour_gap(image, colour), name, image) for name, image in images]
    ranked = sorted(gaps, key=lambda candidate: candidate[0])
    return [(name, image) for at, (gap, name, image) in enumerate(ranked) if at < 8 or gap <= 4]


def nearest(readings: Readings, actual: Pixels) -> Pixels:
    return min(readings.values(), key=lambda truth: distance(truth, actual))


def _padding(image: TrueImage, actual: Pixels) -> Violation | None:
    """Recognise a border of one colour around an otherwise correct image."""
    colour = actual[-1, -1]
    inside = (actual != colour).reshape(*actual.shape[:2], -1).any(axis=2)
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    boxes = [(0, 0, *size_of(truth)) for truth in image.readings.values()]
    if rows.size:
        boxes.append((int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1))
    width, height = size_of(actual)
    for left, top, right, bottom in boxes:
        sides = {"left": left, "top": top, "right": width - right, "bottom": height - bottom}
        if min(sides.values()) < 0 or not any(sides.values()):
            continue
        plain_border = inside.sum() == inside[top:bottom, left:right].sum()
        inner = actual[top:bottom, left:right]
        if plain_border and match(image.readings, inner, image.resize) is not None:
            shade = "black" if not np.any(colour) else "plain"
            widths = ", ".join(f"{n} px wide at the {side}" for side, n in sides.items() if n)
            detail = f"{format_size(actual)} with a {shade} border {widths}"
            signature = "around the picture" if left or top else "after the picture"
            return _seen("padded", f"{shade} border", detail, signature)
    return None


def _damage(truth: Pixels, actual: Pixels, resize: Resize | None) -> Violation:
    gap = distance(truth, actual)
    size, result = size_of(truth), size_of(actual)
    right_size = resize.permits(size, result) if resize else size == result
    # Fine lines do not survive a wrong resize, so the image is recognised by its thumbnail.
    if not right_size and distance(truth, thumbnail_of(actual)) <= RECOGNISABLE:
        if size == result:
            return _seen("resized", "resize skipped", f"{format_size(actual)}, not resized")
        return _seen("resized", "wrong size", f"the image resized to {format_size(actual)}")
    if not right_size:
        return _seen("pixels-changed", "other size", f"other pixels, {format_size(actual)}")
    cause = "other levels" if gap <= RECOGNISABLE else "other picture"
    if truth.shape != actual.shape:
        detail = f"{format_size(actual)}, {gap:.1f} levels from the resized image on average"
        if gap <= TOLERANCE:
            detail += ", and far from it in places"
        return _seen("pixels-changed", cause, f"{detail} (tolerance {TOLERANCE})")
    gaps = np.abs(truth.astype(int) - actual).reshape(size[0] * size[1], -1).max(axis=1)
    detail = f"{np.count_nonzero(gaps)} of {gaps.size} pixels changed, by up to {gaps.max()} levels"
    return _seen("pixels-changed", cause, detail)


def thumbnail_of(pixels: Pixels) -> Pixels:
    return np.asarray(as_rgb(pixels).resize((12, 12), Image.Resampling.BICUBIC))


def _common_mistakes(truth: Pixels) -> Iterator[tuple[str, Pixels]]:
    rgb = np.asarray(as_rgb(truth))
    yield "with red and blue swapped", rgb[..., ::-1]
    yield "flipped left to right", rgb[:, ::-1]
    yield "flipped upside down", rgb[::-1]
    yield "with rows and columns swapped", rgb.transpose(1, 0, 2)
