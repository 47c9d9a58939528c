"""Qwen3-Omni's chat stage ignores image_max_pixels for a prompt without a clip.

Qwen3-VL's processor treats an image as Qwen3-Omni's does, and is smaller to build.

Versions: unirl 0.2.0
Expected: A 512x512 image is trained on at 256x256.
Actual:   AssertionError: trained on at 512x512
"""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from unirl.models.qwen3_omni.chat_template import Qwen3OmniChatTemplateStage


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


def test_image_max_pixels_holds(tmp_path):
    processor = qwen3_processor(tmp_path)
    parts = {"processor": processor, "tokenizer": processor.tokenizer}
    bundle = SimpleNamespace(**parts, device="cpu", dtype=torch.float32)
    stage = Qwen3OmniChatTemplateStage(bundle, image_max_pixels=256 * 256)
    Image.new("RGB", (512, 512), "red").save(tmp_path / "red.png")
    content = [{"type": "image", "image": str(tmp_path / "red.png")}]

    [grid] = stage.embed_messages([[{"role": "user", "content": content}]]).image_grid_thw

    _, height, width = (16 * grid[0]).tolist()
    assert (width, height) == (256, 256), f"trained on at {width}x{height}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_image_max_pixels_holds(Path(folder))
