"""The pixels law: whether an image came back as it was, or resized as declared."""

import numpy as np
from PIL import Image

from pixelproof.judge.truth import Policy, Readings, as_rgb
from pixelproof.model.observation import Pixels
from pixelproof.model.resize import Resize, Route
from pixelproof.model.scenario import Size

# The one tolerance: the mean distance, in levels of 255, from the declared resize of the truth.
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


def resized(image: Image.Image, route: Route) -> Image.Image:
    for size, resample, crop in route:
        image = image.resize(size, Image.Resampling[resample.upper()])
        if crop:
            left, top = (image.width - crop[0]) // 2, (image.height - crop[1]) // 2
            image = image.crop((left, top, left + crop[0], top + crop[1]))
    return image


def along(route: Route, truth: Pixels) -> Pixels:
    """Resize the truth as a route says."""
    if all(step.size == step.result == size_of(truth) for step in route):
        return truth
    return np.asarray(resized(as_rgb(truth), route))


def gap_to(truth: Pixels, actual: Pixels, resize: Resize | None) -> float | None:
    """Return how far `actual` is from the truth resized by design, or None if it is too far."""
    size, result = size_of(truth), size_of(actual)
    if resize is None or resize.leaves(size):
        return 0.0 if np.array_equal(truth, actual) else None
    for route in resize.routes_to(size, result):
        if (gap := distance(along(route, truth), actual)) <= TOLERANCE:
            return gap
    return None


def match(readings: Readings, actual: Pixels, resize: Resize | None) -> Policy | None:
    """Find the reading that `actual` equals, bit for bit or resized by design."""
    if not actual.size:
        return None
    gaps = {policy: gap_to(truth, actual, resize) for policy, truth in readings.items()}
    close = {policy: gap for policy, gap in gaps.items() if gap is not None}
    return min(close, key=close.__getitem__, default=None)


def is_copy(copy: Pixels, picture: Pixels, truth: Pixels) -> bool:
    """Whether a second frame equals the first, or a thumbnail is the truth made small."""
    if copy.shape == picture.shape:
        return np.array_equal(copy, picture)
    return distance(truth, copy) <= TOLERANCE
