"""RLHFDataset expands an environment variable in a data file's path.

Versions: verl 0.9.1, datasets 5.2.0
Expected: The row of the file that is named $SPLIT.parquet.
Actual:   FileNotFoundError: ...test.parquet
"""

import os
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


def test_a_data_file_may_have_a_dollar_in_its_name(tmp_path):
    row = {"prompt": [{"role": "user", "content": "Hi."}]}
    pd.DataFrame([row]).to_parquet(tmp_path / "$SPLIT.parquet")

    with mock.patch.dict(os.environ, SPLIT="test"):
        assert len(open_dataset(tmp_path / "$SPLIT.parquet")) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_data_file_may_have_a_dollar_in_its_name(Path(folder))
