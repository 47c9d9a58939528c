"""The SFT dataset loses a clip's rate on the way to the processor.

Versions: verl 0.9.1, transformers 5.10.4, qwen-vl-utils 0.0.14
Expected: At one frame in two seconds, a step of two frames lasts four seconds.
Actual:   AssertionError: 0.083 seconds a step
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset


def qwen_processor(folder):
    """Build Qwen2.5-VL's processor with one token a byte, so that nothing is downloaded."""
    marks = ["<|vision_start|>", "<|video_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|image_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{{ part.text or '" + "".join(marks) + "' }}{% endfor %}"
        "{% endif %}{% endfor %}"
    )
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen2VLVideoProcessor()
    return transformers.Qwen2_5_VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def sft_dataset(folder, rows):
    pd.DataFrame(rows).to_parquet(folder / "train.parquet")
    processor, config = qwen_processor(folder), {"pad_mode": "no_padding"}
    return MultiTurnSFTDataset(
        str(folder / "train.parquet"), processor.tokenizer, config, processor
    )


def row_with_clip(folder, **options):
    Image.new("RGB", (64, 64), "red").save(folder / "red.png")
    clip = {"video": [str(folder / "red.png")] * 4, "min_pixels": 3136, **options}
    chat = [{"role": "user", "content": "<video>Colour?"}, {"role": "assistant", "content": "Red."}]
    return {"messages": chat, "videos": [clip]}


def test_a_clip_keeps_its_rate(tmp_path):
    dataset = sft_dataset(tmp_path, [row_with_clip(tmp_path, sample_fps=0.5)])

    [seconds] = dataset[0]["multi_modal_inputs"]["second_per_grid_ts"].tolist()

    assert seconds == 4, f"{seconds:.3f} seconds a step"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_clip_keeps_its_rate(Path(folder))
