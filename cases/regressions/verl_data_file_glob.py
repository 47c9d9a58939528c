"""RLHFDataset takes a data file's path for a glob, and so trains on another file.

Versions: verl 0.9.1, datasets 5.2.0
Expected: The rows of a[1].parquet.
Actual:   AssertionError: got the rows of a1.parquet
"""

import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
from omegaconf import OmegaConf
from verl.utils.dataset.rl_dataset import RLHFDataset


def open_dataset(*files):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": files[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        return RLHFDataset(list(map(str, files)), None, config)


def test_a_data_file_may_have_brackets_in_its_name(tmp_path):
    for name in ("a[1].parquet", "a1.parquet"):
        row = {"prompt": [{"role": "user", "content": "Hi."}], "data_source": name}
        pd.DataFrame([row]).to_parquet(tmp_path / name)

    source = open_dataset(tmp_path / "a[1].parquet")[0]["data_source"]

    assert source == "a[1].parquet", f"got the rows of {source}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_data_file_may_have_brackets_in_its_name(Path(folder))
