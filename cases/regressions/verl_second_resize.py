"""An image that is held to its row's max_pixels is then blown up again by the processor.

Versions: verl 0.9.1, transformers 5.10.4, qwen-vl-utils 0.0.14
Expected: A 64x64 picture with max_pixels=4096 is trained on at 64x64.
Actual:   AssertionError: trained on at 256x256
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


def test_max_pixels_holds_below_the_least_area_of_the_processor(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (64, 64), "red").save(path)
    chat = [{"role": "user", "content": "<image>Colour?"}, {"role": "assistant", "content": "Red."}]
    row = {"messages": chat, "images": [{"image": str(path), "max_pixels": 64 * 64}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    processor, config = qwen3_processor(tmp_path), {"pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(
        str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
    )

    [[_, height, width]] = (16 * dataset[0]["multi_modal_inputs"]["image_grid_thw"]).tolist()

    assert (width, height) == (64, 64), f"trained on at {width}x{height}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_max_pixels_holds_below_the_least_area_of_the_processor(Path(folder))
