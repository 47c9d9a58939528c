"""A row whose embedded image is cut short leaves the dataset, and then cannot be pickled.

A loader's worker pickles its batch in a thread that only prints an error, so the job hangs.

Versions: verl 0.9.1; also verl 0.8.0; not on Windows
Expected: The dataset raises, or gives a row that can be sent to the trainer.
Actual:   OSError: image file is truncated
"""

import io
import pickle
import random
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import pandas as pd
from omegaconf import OmegaConf
from PIL import Image
from verl.utils.dataset.rl_dataset import RLHFDataset


def open_dataset(path):
    """Open a data file offline, with the cache of `datasets` beside it."""
    cache = {"HF_DATASETS_CACHE": path.parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        return RLHFDataset([str(path)], None, config, processor=mock.Mock())


def test_a_truncated_image_does_not_reach_the_queue(tmp_path):
    if sys.platform == "win32":
        raise unittest.SkipTest("the loader has no workers there")
    file = io.BytesIO()
    Image.frombytes("RGB", (56, 56), random.Random(0).randbytes(56 * 56 * 3)).save(file, "PNG")
    prompt = [{"role": "user", "content": "<image>Describe it."}]
    row = {"prompt": prompt, "images": [{"bytes": file.getvalue()[:4000]}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    dataset = open_dataset(tmp_path / "train.parquet")

    try:
        loaded = dataset[0]
    except OSError:
        return  # the loader passes this one on to the trainer

    assert pickle.dumps(loaded)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_truncated_image_does_not_reach_the_queue(Path(folder))
