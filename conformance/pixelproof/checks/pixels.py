"""The pixels law: whether an image came back as it was, or resized as declared."""

import io
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from pixelproof.api.observation import Pixels
from pixelproof.api.resize import Resize, Resizing, Route, Square, Unchanged
from pixelproof.api.scenario import Size
from pixelproof.checks.truth import Colour, Policy, Readings, TrueImage, as_rgb, mean_colour

# How far a resized image may be from the declared resize of the truth, in levels of 255: on
# average over the whole of it, and over each block of 4 x 4 pixels.
TOLERANCE = 2.0
LOCAL_TOLERANCE = 12.0
BLOCK = 4
_ROUNDING = 0.01  # two builds of one filter differ by less
_OTHER_ORDER = 12.0  # the two orders of its passes differ by less


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def format_size(pixels: Pixels) -> str:
    return "{}x{}".format(*size_of(pixels))


def differences(truth: Pixels, actual: Pixels) -> Pixels:
    """Return how far each level is off, after resizing the truth to the actual size."""
    ours = as_rgb(truth).resize(size_of(actual), Image.Resampling.BICUBIC)
    return np.asarray(ImageChops.difference(ours, as_rgb(actual)))


def distance(truth: Pixels, actual: Pixels) -> float:
    return float(differences(truth, actual).mean())


def worst_block(gaps: Pixels, enlarged: float) -> float:
    """Return the mean of the worst block. A block grows with an image that was `enlarged`."""
    blocks = Image.fromarray(gaps).reduce(round(BLOCK * max(enlarged, 1)))
    return float(np.asarray(blocks).mean(axis=2).max())


def resized(image: Image.Image, route: Route) -> Image.Image:
    for size, resample, crop, jpeg in route:
        image = image.resize(size, Image.Resampling[resample.upper()])
        if crop:
            canvas = Image.new("RGB", crop, (127, 127, 127))
            canvas.paste(image, (int((crop[0] - size[0]) / 2), int((crop[1] - size[1]) / 2)))
            image = canvas
        if jpeg:
            file = io.BytesIO()
            image.save(file, "JPEG", quality=jpeg)
            image = Image.open(file)
    return image


def along(route: Route, truth: Pixels) -> Pixels:
    """Resize the truth as a route says."""
    return np.asarray(resized(as_rgb(truth), route))


def _across_first(route: Route, size: Size) -> Route:
    """Resize the width and then the height, as torch does. Pillow 13 may shrink the height first.

    Levels are clipped between the two passes, so their order shows on sharp edges.
    """
    steps: list[Resizing] = []
    for step in route:
        steps += Resizing((step.size[0], size[1]), step.resample), step
        size = step.result
    return tuple(steps)


def _is_close(gaps: Pixels, enlarged: float) -> bool:
    return bool(gaps.mean() <= TOLERANCE and worst_block(gaps, enlarged) <= LOCAL_TOLERANCE)


def gap_to(truth: Pixels, actual: Pixels, resize: Resize | None) -> float | None:
    """Return how far `actual` is from the truth resized by design, or None if it is too far."""
    size, result = size_of(truth), size_of(actual)
    for route in (resize or Unchanged()).routes_to(size, result):
        if all(step.leaves(size) for step in route):
            return 0.0 if np.array_equal(truth, actual) else None
        gaps = differences(along(route, truth), actual)
        enlarged = max(new / old for new, old in zip(route[-1].size, size, strict=True))
        if gaps.mean() < _OTHER_ORDER and not _is_close(gaps, enlarged):
            gaps = differences(along(_across_first(route, size), truth), actual)
        if _is_close(gaps, enlarged):
            return float(gaps.mean())
    return None


class Match(NamedTuple):
    policy: Policy
    gap: float  # 0 if it is exact


def match(readings: Readings, actual: Pixels, resize: Resize | None) -> Match | None:
    """Find the reading that `actual` equals, bit for bit or resized by design."""
    if not actual.size:
        return None
    gaps = ((policy, gap_to(truth, actual, resize)) for policy, truth in readings.items())
    close = [Match(policy, gap) for policy, gap in gaps if gap is not None]
    return min(close, key=lambda candidate: candidate.gap, default=None)


def colour_gap(image: TrueImage, colour: Colour) -> float:
    return min((math.dist(colour, true_colour) for true_colour in image.colours), default=math.inf)


def has_better_rival(
    image: TrueImage, mates: Iterable[TrueImage], actual: Pixels, gap: float
) -> bool:
    """Whether `actual` is clearly closer to a decoy or another image than to its own truth."""
    if gap < _ROUNDING:
        return False
    colour = mean_colour(actual)
    # Only an image of much the same colour can fit better, and that is quick to rule out.
    near = (m for m in mates if colour_gap(m, colour) <= 8)
    rivals = [(mate.readings, mate.resize) for mate in near if mate is not image]
    rivals += [(readings, image.resize) for readings in image.decoys().values()]
    found = (match(readings, actual, resize) for readings, resize in rivals)
    return any(rival.gap < gap / 2 for rival in found if rival)


def is_copy(copy: Pixels, picture: Pixels, truth: Pixels) -> bool:
    """Whether a second frame equals the first, or a thumbnail is the truth made small."""
    if copy.shape == picture.shape:
        return np.array_equal(copy, picture)
    return gap_to(truth, copy, Square(len(copy))) is not None
