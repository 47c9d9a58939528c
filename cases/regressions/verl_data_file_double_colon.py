"""RLHFDataset takes a data file's path with :: in it for a chain of URLs.

Versions: verl 0.9.1, datasets 5.2.0; not on Windows, which allows no such name
Expected: The row of a::b.parquet.
Actual:   FileNotFoundError: Unable to find '...a::b.parquet'
"""

import sys
import tempfile
from pathlib import Path
from unittest import SkipTest, mock

import pandas as pd
from omegaconf import OmegaConf
from verl.utils.dataset.rl_dataset import RLHFDataset


def open_dataset(*files):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": files[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        return RLHFDataset(list(map(str, files)), None, config)


def test_a_data_file_may_have_colons_in_its_name(tmp_path):
    if sys.platform == "win32":
        raise SkipTest("Windows allows no colon in a name")
    row = {"prompt": [{"role": "user", "content": "Hi."}]}
    (tmp_path / "a::b.parquet").write_bytes(pd.DataFrame([row]).to_parquet())

    assert len(open_dataset(tmp_path / "a::b.parquet")) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_data_file_may_have_colons_in_its_name(Path(folder))
