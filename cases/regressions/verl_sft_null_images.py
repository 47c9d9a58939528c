"""MultiTurnSFTDataset crashes on a text-only row whose `images` is null.

Versions: verl 0.9.1
Expected: The text-only row, without pixels.
Actual:   TypeError: object of type 'NoneType' has no len()
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset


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


def test_a_text_only_row_may_have_null_images(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (256, 256), "red").save(path)
    answer = {"role": "assistant", "content": "Red."}
    rows = [
        {
            "messages": [{"role": "user", "content": "<image>"}, answer],
            "images": [{"image": str(path)}],
        },
        {"messages": [{"role": "user", "content": "Name a colour."}, answer], "images": None},
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "train.parquet")
    processor, config = qwen3_processor(tmp_path), {"pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(
        str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
    )

    assert "pixel_values" not in (dataset[1].get("multi_modal_inputs") or {})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_text_only_row_may_have_null_images(Path(folder))
