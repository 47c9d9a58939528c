"""Whether pixels match, and if not, what happened to them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest

import numpy as np
from PIL import Image

from pixelproof.core.surface import Grid, Size
from pixelproof.core.truth import Pixels, Policy, Readings, TrueImage, as_rgb, mean_colour

# The one tolerance: the mean distance, in levels of 255, from a bicubic resize of the truth.
TOLERANCE = 2.0
# Only words a finding, never passes one: how close a picture must be to be recognised.
_RECOGNISABLE = 16.0


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    cause: str  # short and stable: findings are grouped by it, and known defects match it
    detail: str


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def spell_size(pixels: Pixels) -> str:
    return "{}x{}".format(*size_of(pixels))


def distance(truth: Pixels, actual: Pixels) -> float:
    """The mean difference in levels, once the truth has been brought to the actual size."""
    resized = as_rgb(truth).resize(size_of(actual), Image.Resampling.BICUBIC)
    ours = np.asarray(resized)
    alike = (actual.shape, actual.dtype) == (ours.shape, ours.dtype)
    theirs = actual if alike else np.asarray(as_rgb(actual))
    return float((np.maximum(ours, theirs) - np.minimum(ours, theirs)).mean())


def match(readings: Readings, actual: Pixels, grid: Grid | None) -> Policy | None:
    """The reading that `actual` is, bit for bit or resized by design; None if it is none."""
    close = {}
    for policy, truth in readings.items():
        size, result = size_of(truth), size_of(actual)
        if not (actual.size and (grid.permits(size, result) if grid else size == result)):
            continue
        if np.array_equal(truth, actual):
            return policy
        if grid and not grid.leaves(size):
            close[policy] = distance(truth, actual)
    best = min(close, key=close.__getitem__, default=None)
    return best if best is not None and close[best] <= TOLERANCE else None


def diagnose(
    image: TrueImage, actual: Pixels, others: Iterable[tuple[str, TrueImage]]
) -> Diagnosis:
    """Name the damage to an image that matched none of its readings."""
    if not actual.size:
        return Diagnosis("pixels-missing", "empty image", f"an image of {spell_size(actual)}")
    for description, readings in image.decoys().items():
        if match(readings, actual, image.grid) is not None:
            way = description.partition(" ")[0]
            return Diagnosis(
                "wrong-image", f"decoy {way}", f"the pixels of the decoy {description}"
            )
    if padding := _padding(image, actual):
        return padding
    truth = nearest(image.readings, actual) if image.readings else None
    # A tiny picture that is a little off can equal another one by chance.
    if truth is not None and distance(truth, actual) <= _RECOGNISABLE:
        return _damage(truth, actual, image.grid)
    for description, other in _likeliest(others, actual):
        if other is not image and match(other.readings, actual, other.grid) is not None:
            return Diagnosis("wrong-image", "another image", f"the pixels of {description}")
    if truth is None:
        detail = f"a {spell_size(actual)} picture, from a file that is missing or corrupt"
        return Diagnosis("wrong-image", "picture from a bad file", detail)
    for slip, slipped in _slips(truth):
        if distance(slipped, actual) <= TOLERANCE:
            return Diagnosis("pixels-changed", slip, f"the picture {slip}")
    return _damage(truth, actual, image.grid)


def _likeliest(
    images: Iterable[tuple[str, TrueImage]], actual: Pixels
) -> list[tuple[str, TrueImage]]:
    """The few that are nearest in colour, or a broad fault would compare each image with all."""
    gap = partial(math.dist, mean_colour(actual))
    return nsmallest(8, images, lambda each: min(map(gap, each[1].colours), default=math.inf))


def nearest(readings: Readings, actual: Pixels) -> Pixels:
    return min(readings.values(), key=lambda truth: distance(truth, actual))


def _padding(image: TrueImage, actual: Pixels) -> Diagnosis | None:
    """A border of one colour around an otherwise correct picture."""
    colour = actual[-1, -1]
    inside = (actual != colour).reshape(*actual.shape[:2], -1).any(axis=2)
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    boxes = [(0, 0, *size_of(truth)) for truth in image.readings.values()]
    if rows.size:
        boxes.append((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
    width, height = size_of(actual)
    for left, top, right, bottom in boxes:
        sides = {"left": left, "top": top, "right": width - right, "bottom": height - bottom}
        if min(sides.values()) < 0 or not any(sides.values()):
            continue
        plain_border = inside.sum() == inside[top:bottom, left:right].sum()
        inner = actual[top:bottom, left:right]
        if plain_border and match(image.readings, inner, image.grid) is not None:
            shade = "black" if not np.any(colour) else "plain"
            widths = ", ".join(f"{n} px wide at the {side}" for side, n in sides.items() if n)
            detail = f"{spell_size(actual)} with a {shade} border {widths}"
            return Diagnosis("padded", f"{shade} border", detail)
    return None


def _damage(truth: Pixels, actual: Pixels, grid: Grid | None) -> Diagnosis:
    gap = distance(truth, actual)
    size, result = size_of(truth), size_of(actual)
    right_size = grid.permits(size, result) if grid else size == result
    if not right_size and gap <= _RECOGNISABLE:
        if size == result:
            return Diagnosis("resized", "resize skipped", f"{spell_size(actual)}, not resized")
        return Diagnosis("resized", "wrong size", f"the picture resized to {spell_size(actual)}")
    if not right_size:
        return Diagnosis("pixels-changed", "other size", f"other pixels, {spell_size(actual)}")
    cause = "other levels" if gap <= _RECOGNISABLE else "other picture"
    if truth.shape != actual.shape:
        detail = f"{spell_size(actual)}, {gap:.1f} levels from the resized picture on average"
        return Diagnosis("pixels-changed", cause, f"{detail} (tolerance {TOLERANCE})")
    gaps = np.abs(truth.astype(int) - actual).reshape(size[0] * size[1], -1).max(axis=1)
    detail = f"{np.count_nonzero(gaps)} of {gaps.size} pixels changed, by up to {gaps.max()} levels"
    return Diagnosis("pixels-changed", cause, detail)


def _slips(truth: Pixels) -> Iterator[tuple[str, Pixels]]:
    rgb = np.asarray(as_rgb(truth))
    yield "with red and blue swapped", rgb[..., ::-1]
    yield "flipped left to right", rgb[:, ::-1]
    yield "flipped upside down", rgb[::-1]
    yield "with rows and columns swapped", rgb.transpose(1, 0, 2)
