"""RLHFDataset reaches a spawned DataLoader worker without its rows. Windows and macOS spawn.

Versions: verl 0.9.1
Expected: One batch, with the row.
Actual:   AttributeError: 'RLHFDataset' object has no attribute 'dataframe'
"""

import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
from omegaconf import OmegaConf
from torch.utils.data import DataLoader
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn


def open_dataset(*files):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": files[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        return RLHFDataset(list(map(str, files)), None, config)


def test_a_spawned_worker_gets_the_rows(tmp_path):
    prompt = [{"role": "user", "content": "Hi."}]
    pd.DataFrame([{"prompt": prompt}]).to_parquet(tmp_path / "train.parquet")
    dataset = open_dataset(tmp_path / "train.parquet")

    loader = DataLoader(
        dataset, collate_fn=collate_fn, num_workers=1, multiprocessing_context="spawn"
    )

    assert [batch["raw_prompt"][0] for batch in loader] == [prompt]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_spawned_worker_gets_the_rows(Path(folder))
