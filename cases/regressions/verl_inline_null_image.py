"""In a parquet, a text part beside an image part gets a null `image`, which is then opened.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: The one picture of the message.
Actual:   AttributeError: 'NoneType' object has no attribute 'startswith'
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


def test_an_image_may_be_a_content_part(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (56, 56), "red").save(path)
    parts = [{"type": "image", "image": str(path)}, {"type": "text", "text": "What is this?"}]
    row = {"prompt": [{"role": "user", "content": parts}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")

    [image] = images_of(open_dataset(tmp_path / "train.parquet")[0])

    assert image.getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_an_image_may_be_a_content_part(Path(folder))
