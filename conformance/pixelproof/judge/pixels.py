"""The pixels law: whether an image came back as it was, or resized as declared."""

import numpy as np
from PIL import Image

from pixelproof.judge.truth import Policy, Readings, as_rgb
from pixelproof.model.grid import Grid
from pixelproof.model.observation import Pixels
from pixelproof.model.scenario import Size

# The one tolerance: the mean distance, in levels of 255, from a bicubic resize of the truth.
TOLERANCE = 2.0


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def spell_size(pixels: Pixels) -> str:
    return "{}x{}".format(*size_of(pixels))


def distance(truth: Pixels, actual: Pixels) -> float:
    """Return the mean difference in levels, after resizing the truth to the actual size."""
    resized = as_rgb(truth).resize(size_of(actual), Image.Resampling.BICUBIC)
    ours = np.asarray(resized)
    theirs = np.asarray(as_rgb(actual))
    return float((np.maximum(ours, theirs) - np.minimum(ours, theirs)).mean())


def match(readings: Readings, actual: Pixels, grid: Grid | None) -> Policy | None:
    """Find the reading that `actual` equals, bit for bit or resized by design."""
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
