"""Draw the expected and the returned frames as two strips, for a report."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from pixelproof.api.observation import Pixels
from pixelproof.checks.truth import as_rgb

MOST_FRAMES = 12
_SIDE, _GAP, _CAPTION = 72, 4, 14  # in pixels


def strips(
    expected: Sequence[Pixels],
    expected_labels: Sequence[str],
    actual: Sequence[Pixels],
    actual_labels: Sequence[str],
) -> tuple[Pixels, Pixels]:
    """Return two strips of one size. Those of a long clip lead up to the first labels to differ."""
    longest = max(len(expected), len(actual))
    pairs = enumerate(zip(expected_labels, actual_labels, strict=False))
    first = next((at for at, (one, two) in pairs if one != two), min(len(expected), len(actual)))
    start = max(min(first - 2, longest - MOST_FRAMES), 0)
    shown, cells = slice(start, start + MOST_FRAMES), min(max(longest, 1), MOST_FRAMES)
    return (
        _strip(expected[shown], expected_labels[shown], cells),
        _strip(actual[shown], actual_labels[shown], cells),
    )


def _strip(frames: Sequence[Pixels], labels: Sequence[str], cells: int) -> Pixels:
    strip = Image.new("RGB", (cells * (_SIDE + _GAP), _SIDE + _CAPTION), "white")
    pen = ImageDraw.Draw(strip)
    for at, (pixels, label) in enumerate(zip(frames, labels, strict=True)):
        left = at * (_SIDE + _GAP)
        if pixels.size:
            frame = as_rgb(pixels)
            size = [max(side * _SIDE // max(frame.size), 1) for side in frame.size]
            strip.paste(frame.resize((size[0], size[1])), (left, 0))
        pen.text((left, _SIDE + 1), label, fill="black")
    return np.asarray(strip)
