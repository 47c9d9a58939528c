"""RLHFDataset cannot read a sound PNG with damaged EXIF from a column with the Image feature.

Versions: verl 0.9.1, datasets 5.2.0, pillow 12.3.0
Expected: The picture, whose pixels are intact.
Actual:   SyntaxError: not a TIFF file
"""

import asyncio
import io
import tempfile
from pathlib import Path
from unittest import mock

import datasets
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


def test_damaged_metadata_does_not_cost_the_picture(tmp_path):
    file = io.BytesIO()
    Image.new("RGB", (56, 56), "red").save(file, "PNG", exif=b"Exif\0\0not a TIFF header")
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    rows = datasets.Dataset.from_list([{"prompt": prompt, "images": [{"bytes": file.getvalue()}]}])
    rows = rows.cast_column("images", datasets.Sequence(datasets.Image()))
    rows.to_parquet(tmp_path / "train.parquet")

    [image] = images_of(open_dataset(tmp_path / "train.parquet")[0])

    assert image.getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_damaged_metadata_does_not_cost_the_picture(Path(folder))
