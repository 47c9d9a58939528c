"""The parts of UniRL's models and rewards that get an image, and how it is resized for each."""

import math
from dataclasses import replace
from functools import partial

from pixelproof import QWEN2_5_VL
from pixelproof.api.resize import Chain, Fit, Unchanged
from pixelproof.api.scenario import Size

SAMPLES, CANVAS, FRAMES = 2, (96, 64), 5  # of each request
VISION, TEXT_ENCODER, ENGINE = "the vision encoder", "the text encoder", "the engine"
CONDITION = "the reward's condition"
DRAWN_IMAGE, DRAWN_CLIP = "the reward's generated image", "the reward's generated clip"
SCORED, SOURCE = "the scorer's model", "the scorer's model, as the source"
THUMBNAIL = 4, 4  # the size at which a frame is compared after a lossy codec


def _to_area(area: int, size: Size) -> Size:
    """Keep the shape, with sides that are multiples of 32."""
    width = math.sqrt(area * (size[0] / size[1]))
    return round(width / 32) * 32, round(width / (size[0] / size[1]) / 32) * 32


def _between(least: int, most: int, step: int, size: Size) -> Size:
    """Bring the short side up to `least`, and then the long side down to `most`."""

    def scaled(scale: float, sides: Size) -> Size:
        width, height = (max(step, round(round(side * scale) / step) * step) for side in sides)
        return width, height

    size = scaled(max(min(most / max(size), 1), least / min(size)), size)
    if (area := math.prod(size)) > (most_pixels := 14 * 14 * 9 * 1024):
        size = scaled(most_pixels / area, size)
    return scaled(most / max(size), size) if max(size) > most else size


def _long_side_to_384(size: Size) -> Size:
    width, height = (max(int(side / max(size) * 384), 14) for side in size)
    return width, height


def _canvas(size: Size) -> Size:
    return CANVAS


EXACT, TO_CANVAS = Unchanged(), Fit(_canvas)
LANCZOS_TO_CANVAS = replace(TO_CANVAS, resample="lanczos")
BAGEL_INPUT = Fit(partial(_between, 256, 512, 8))
BAGEL_VIT = Chain(BAGEL_INPUT, Fit(partial(_between, 112, 490, 14)))
EDIT_PROMPT = Chain(Fit(partial(_to_area, 384**2), "lanczos"), QWEN2_5_VL.resize)
EDIT_LATENTS = Fit(partial(_to_area, 1024**2), "lanczos")
JANUS = Fit(_long_side_to_384, pad_to=(384, 384))
