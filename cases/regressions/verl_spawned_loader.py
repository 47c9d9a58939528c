"""A dataset with a processor from `hf_processor` cannot be unpickled, so a spawned worker dies.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The dataset survives pickling, by which a DataLoader on Windows or macOS sends it to each
          worker.
Actual:   AttributeError: 'Qwen3VLProcessor' object has no attribute 'get_rope_index'
"""

import json
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
import transformers
from omegaconf import OmegaConf
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils import hf_processor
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


def test_a_dataset_with_a_processor_can_be_sent_to_a_worker(tmp_path):
    qwen3_processor(tmp_path).save_pretrained(tmp_path / "model")
    transformers.Qwen3VLConfig().save_pretrained(tmp_path / "model")
    processor = hf_processor(str(tmp_path / "model"))
    row = {"prompt": [{"role": "user", "content": "Hi."}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    config = OmegaConf.create({"filter_overlong_prompts": False})
    cache = {"HF_DATASETS_CACHE": tmp_path / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        dataset = RLHFDataset(
            str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
        )

    assert isinstance(pickle.loads(pickle.dumps(dataset)), RLHFDataset)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_dataset_with_a_processor_can_be_sent_to_a_worker(Path(folder))
