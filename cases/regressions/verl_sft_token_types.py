"""MultiTurnSFTDataset deletes the processor's `mm_token_type_ids`.

Only the larger Gemma 4 models need them: those with `use_bidirectional_attention="vision"`. Qwen's
processor is used here, as the key is deleted for every model.

Keeping the key passes this test, but is not a complete fix: in a job that packs its samples, the
second sample's logits are then wrong.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The marks of the image's tokens, beside its pixels.
Actual:   AssertionError: only ['image_grid_thw', 'pixel_values']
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


def test_the_token_types_arrive(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (256, 256), "red").save(path)
    chat = [{"role": "user", "content": "<image>"}, {"role": "assistant", "content": "Red."}]
    row = {"messages": chat, "images": [{"image": str(path)}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    processor, config = qwen3_processor(tmp_path), {"pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(
        str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
    )

    keys = sorted(dataset[0]["multi_modal_inputs"])

    assert "mm_token_type_ids" in keys, f"only {keys}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_the_token_types_arrive(Path(folder))
