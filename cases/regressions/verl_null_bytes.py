"""In a parquet that mixes bytes and paths, RLHFDataset opens the null `bytes` of a path.

Versions: verl 0.9.1, datasets 5.2.0
Expected: Both rows give their picture. Parquet fills the key that a struct lacks with null.
Actual:   UnidentifiedImageError: cannot identify image file
"""

import asyncio
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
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


def images_of(item):
    """Open an item's images as the agent loop does."""
    return asyncio.run(RLHFDataset.process_multi_modal_info(item["raw_prompt"], 14, None))[0]


def test_a_path_may_stand_beside_bytes(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (56, 56), "red").save(path)
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    images = [[{"bytes": path.read_bytes()}], [{"image": str(path)}]]
    pd.DataFrame({"prompt": [prompt] * 2, "images": images}).to_parquet(tmp_path / "train.parquet")

    dataset = open_dataset(tmp_path / "train.parquet")

    for index in range(2):
        assert images_of(dataset[index])[0].getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_path_may_stand_beside_bytes(Path(folder))
