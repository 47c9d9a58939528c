"""RLHFDataset puts a transparent picture on white, unless its column has the Image feature.

Versions: verl 0.9.1, datasets 5.2.0, qwen-vl-utils 0.0.14
Expected: The same pixels from both files, whichever background is chosen.
Actual:   AssertionError: (255, 255, 255) from plain bytes, (0, 0, 0) with the Image feature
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


def test_transparency_does_not_depend_on_the_column_type(tmp_path):
    file = io.BytesIO()
    Image.new("RGBA", (56, 56), (0, 0, 0, 0)).save(file, "PNG")
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    rows = datasets.Dataset.from_list([{"prompt": prompt, "images": [{"bytes": file.getvalue()}]}])
    with_feature = rows.cast_column("images", datasets.Sequence(datasets.Image()))
    rows.to_parquet(tmp_path / "plain.parquet")
    with_feature.to_parquet(tmp_path / "feature.parquet")

    plain = images_of(open_dataset(tmp_path / "plain.parquet")[0])[0].getpixel((0, 0))
    feature = images_of(open_dataset(tmp_path / "feature.parquet")[0])[0].getpixel((0, 0))

    assert plain == feature, f"{plain} from plain bytes, {feature} with the Image feature"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_transparency_does_not_depend_on_the_column_type(Path(folder))
