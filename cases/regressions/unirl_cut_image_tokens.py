"""Qwen-VL's chat stage cuts a prompt inside its image, and keeps all the pixels.

Versions: unirl 0.2.0
Expected: A refusal, or a placeholder for each of the image's 64 features.
Actual:   AssertionError: 31 placeholders
"""

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from unirl.models.qwen_vl.chat_template import QwenVLChatTemplateStage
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


def test_a_limit_never_parts_pixels_from_their_tokens(tmp_path):
    processor = qwen3_processor(tmp_path)
    parts = {"processor": processor, "tokenizer": processor.tokenizer}
    bundle = SimpleNamespace(**parts, device="cpu", dtype=torch.float32)
    stage = QwenVLChatTemplateStage(bundle, max_prompt_length=32)

    with suppress(ValueError):
        conditions = stage.embed(Texts(texts=["Colour?"]), [Image.new("RGB", (256, 256), "red")])
        count = int((conditions.prompt.input_ids == processor.image_token_id).sum())
        assert count == 64, f"{count} placeholders"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_limit_never_parts_pixels_from_their_tokens(Path(folder))
