"""MultiTurnSFTDataset's truncation cuts an image's placeholders, and keeps all its pixels.

Versions: verl 0.9.1, transformers 5.10.4
Expected: As many placeholders as image features, or else the row is refused or left out.
Actual:   AssertionError: 33 placeholders for 64 features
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


def test_truncation_keeps_placeholders_and_pixels_in_step(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (256, 256), "red").save(path)
    chat = [{"role": "user", "content": "<image>Colour?"}, {"role": "assistant", "content": "Red."}]
    row = {"messages": chat, "images": [{"image": str(path)}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    processor, file = qwen3_processor(tmp_path), str(tmp_path / "train.parquet")
    config = {"pad_mode": "no_padding", "truncation": "right"}
    uncut = MultiTurnSFTDataset(file, processor.tokenizer, config, processor)[0]
    assert "pixel_values" in uncut["multi_modal_inputs"]

    config["max_length"] = 34  # in the middle of the image
    try:
        dataset = MultiTurnSFTDataset(file, processor.tokenizer, config, processor)
        items = [dataset[index] for index in range(len(dataset))]
    except (AssertionError, RuntimeError, ValueError):
        items = []  # to refuse the cut is right too

    for item in items:
        placeholders = int((item["input_ids"] == processor.image_token_id).sum())
        features = len((item.get("multi_modal_inputs") or {}).get("pixel_values", ())) // 4
        assert placeholders == features, f"{placeholders} placeholders for {features} features"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_truncation_keeps_placeholders_and_pixels_in_step(Path(folder))
