"""Qwen3.5's conditions lose their places when a shard without images is joined to another.

Versions: unirl 0.2.0
Expected: Two entries of pixel_values: none for the first row, and the second row's image.
Actual:   AssertionError: 1 for 2 rows
"""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from unirl.models.qwen3_5.chat_template import Qwen3_5ChatTemplateStage
from unirl.types.primitives import Texts


def qwen3_processor(folder):
    """Build Qwen3-VL's processor with one token a byte, so that nothing is downloaded."""
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|video_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{{ part.text or '" + "".join(marks) + "' }}{% endfor %}"
        "{% endif %}{% endfor %}"
    )
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16, min_pixels=256**2, max_pixels=4096**2
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def test_each_row_keeps_its_image(tmp_path):
    processor = qwen3_processor(tmp_path)
    parts = {"processor": processor, "tokenizer": processor.tokenizer}
    bundle = SimpleNamespace(**parts, device="cpu", dtype=torch.float32)
    stage = Qwen3_5ChatTemplateStage(bundle)
    images = None, Image.new("RGB", (256, 256), "red")
    shards = [stage.embed(Texts(texts=["Colour?"]), [image]) for image in images]

    pixels = type(shards[0]).concat(shards).pixel_values

    assert len(pixels) == 2, f"{len(pixels)} for 2 rows"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_each_row_keeps_its_image(Path(folder))
