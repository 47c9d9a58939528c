"""The size that we expect of a picture is the very one that Qwen's libraries give it."""

from itertools import product

import pytest

from pixelproof import QWEN2_5_VL
from pixelproof.frameworks.qwen_vl_utils import QWEN_GRID

pytestmark = pytest.mark.on("verl", "==0.9.1")
SIDES = [*range(1, 130), 448, 600]
SIZES = [size for size in product(SIDES, SIDES) if max(size) <= 200 * min(size)]


def misjudged(grid, smart_resize):
    bounds = grid.step, grid.min_pixels, grid.max_pixels
    return [size for size in SIZES if grid.likeliest(size) != smart_resize(*size, *bounds)]


def test_the_loader():
    from qwen_vl_utils import smart_resize

    assert misjudged(QWEN_GRID, smart_resize) == []


def test_the_processor():
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    assert misjudged(QWEN2_5_VL.resize, smart_resize) == []
