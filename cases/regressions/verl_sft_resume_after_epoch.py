"""An SFT job that is resumed at the end of an epoch trains on no row in the next epoch.

The checkpoint holds a loader with no batch left, and the trainer gives it to the next epoch.

Versions: verl 0.9.1, torchdata 0.11.0
Expected: Each of the 4 rows once more, in the second epoch.
Actual:   AssertionError: the second epoch has the rows []
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

import torch
from hydra import compose, initialize_config_module
from verl.trainer.sft_trainer import SFTTrainer
from verl.utils import tensordict_utils as tu


class Trainer(SFTTrainer):
    """The real loader, checkpoints and loop, with four rows and without a model."""

    def _build_config(self):
        self.model_config = self.optimizer_config = mock.Mock()
        self.start_profile_step = self.end_profile_step = -1

    def _build_dataset(self):
        self.train_dataset = [{"input_ids": torch.tensor([number])} for number in range(4)]
        self.val_dataset = None

    def _build_engine(self):
        self.engine, self.training_client = mock.Mock(), mock.Mock()
        self.engine.get_data_parallel_rank.return_value = 0
        self.engine.get_data_parallel_size.return_value = 1
        self.training_client.train_batch.return_value = tu.get_tensordict({}, {"metrics": {}})


def trained_rows(config):
    with (
        mock.patch.multiple("torch.distributed", get_rank=lambda: 0, barrier=lambda: None),
        mock.patch("os.rename", os.replace),  # as on Linux, for the second checkpoint
        mock.patch("verl.trainer.sft_trainer.log_gpu_memory_usage"),
        mock.patch("verl.trainer.sft_trainer.aggressive_empty_cache"),
    ):
        trainer = Trainer(config)
        trainer.fit()
    batches = [call.kwargs["data"] for call in trainer.training_client.train_batch.call_args_list]
    return sorted(number for batch in batches for number in batch["input_ids"].values().tolist())


def test_a_resumed_job_trains_the_next_epoch(tmp_path):
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("sft_trainer_engine")
    config.data.update(train_batch_size=2, num_workers=0)
    config.trainer.update(default_local_dir=str(tmp_path), device="cpu", logger=["console"])
    config.trainer.update(total_epochs=2, total_training_steps=2)  # stop after the first epoch
    assert trained_rows(config) == [0, 1, 2, 3]

    config.trainer.total_training_steps = None
    rows = trained_rows(config)

    assert rows == [0, 1, 2, 3], f"the second epoch has the rows {rows}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_resumed_job_trains_the_next_epoch(Path(folder))
