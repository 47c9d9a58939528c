"""Each processor counts, resizes and inverts as the real Transformers class does."""

import numpy as np
import pytest

import pixelproof
from pixelproof.api.tensors import Turn
from pixelproof.checks.pixels import match, size_of
from pixelproof.checks.tokens import check_tensors
from pixelproof.staging.painting import paint

pytestmark = [pytest.mark.on("trl", "==1.20.0"), pytest.mark.on("verl", "==0.7.1")]
SIZES = [(56, 56), (57, 85), (448, 448), (896, 448), (640, 480), (10, 600), (1300, 1100)]


@pytest.mark.parametrize("name", ["QWEN2_5_VL", "QWEN3_VL", "CLIP", "GEMMA3", "INTERNVL"])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_a_picture_comes_back(name, size):
    processor, image = getattr(pixelproof, name), paint(1, size, "RGB")
    real, part = processor.load(), {"type": "image"}
    chat = [{"role": "user", "content": [{"type": "text", "text": "See "}, part]}]
    text = "" if name == "CLIP" else real.apply_chat_template(chat, tokenize=False)
    inputs = real(images=[image], text=[text], return_tensors="pt")
    tokens = None if name == "CLIP" else processor.tokens(inputs["input_ids"][0])
    row = processor.read(0, inputs, tokens, sizes=[size])
    [picture], [features] = row.images, row.tensors.features
    assert size_of(picture) == processor.resize.likeliest(size)
    assert match({(): np.asarray(image)}, picture, processor.resize)
    assert features.tokens == processor.count_tokens(size)
    assert list(check_tensors(row.tensors, [Turn("user", "See <image>")])) == []
