"""With Qwen3-VL and the trainer's defaults, the length filter drops a row that fits.

The filter resizes for data.image_patch_size, which is 14, and the rollout for the processor's 16.

Versions: verl 0.9.1, transformers 5.10.4, qwen-vl-utils 0.0.14
Expected: The row is kept: a 720x720 picture is 22 x 22 = 484 tokens, and the limit is 512.
Actual:   AssertionError: the row was dropped
"""

import json
import tempfile
from pathlib import Path
from unittest import mock

import hydra
import pandas as pd
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.rl_dataset import RLHFDataset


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


def test_the_filter_keeps_a_row_that_fits(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (720, 720), "red").save(path)
    row = {"prompt": [{"role": "user", "content": "<image>"}], "images": [{"image": str(path)}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    with hydra.initialize_config_module("verl.trainer.config", version_base=None):
        config = hydra.compose("ppo_trainer").data
    config.filter_overlong_prompts, config.max_prompt_length = True, 512
    config.filter_overlong_prompts_workers = None
    processor = qwen3_processor(tmp_path)

    cache = {"HF_DATASETS_CACHE": tmp_path / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        dataset = RLHFDataset(
            str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
        )

    assert len(dataset) == 1, "the row was dropped"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_the_filter_keeps_a_row_that_fits(Path(folder))
