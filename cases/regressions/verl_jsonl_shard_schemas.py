"""RLHFDataset cannot join JSONL files of which only one sets a resize option.

Versions: verl 0.9.1, datasets 5.2.0
Expected: One dataset with both rows, since each file loads alone.
Actual:   ValueError: The features can't be aligned
"""

import json
import tempfile
from pathlib import Path
from unittest import mock

from omegaconf import OmegaConf
from PIL import Image
from verl.utils.dataset.rl_dataset import RLHFDataset


def open_dataset(*files):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": files[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        # Without its length filter, the dataset only checks that there is a processor.
        return RLHFDataset(list(map(str, files)), None, config, processor=object())


def test_files_may_differ_in_their_image_options(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (56, 56), "red").save(path)
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    for name, options in {"a.jsonl": {"max_pixels": 50176}, "b.jsonl": {}}.items():
        row = {"prompt": prompt, "images": [{"image": str(path), **options}]}
        (tmp_path / name).write_text(json.dumps(row) + "\n", encoding="utf-8")

    assert len(open_dataset(tmp_path / "a.jsonl", tmp_path / "b.jsonl")) == 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_files_may_differ_in_their_image_options(Path(folder))
