"""The SFT trainer leaves out the last short batch of the validation rows.

Both the sampler and the loader drop rows.

Versions: verl 0.9.1
Expected: Each of 7 rows on one of two ranks, and equally many batches on both.
Actual:   AssertionError: only the rows [0, 1, 2, 3] of 7 are validated
"""

from types import SimpleNamespace

import torch
from omegaconf import OmegaConf
from verl.trainer.sft_trainer import SFTTrainer


def validation_batches(rows, rank):
    trainer = object.__new__(SFTTrainer)
    data = {"train_batch_size": 4, "pad_mode": "no_padding", "num_workers": 0}
    trainer.config = OmegaConf.create({"data": data})
    trainer.engine = SimpleNamespace(
        get_data_parallel_rank=lambda: rank, get_data_parallel_size=lambda: 2
    )
    trainer.train_dataset = trainer.val_dataset = rows
    trainer._build_dataloader()
    return [batch["input_ids"].values().tolist() for batch in trainer.val_dataloader]


def test_each_row_is_validated():
    rows = [{"input_ids": torch.tensor([number])} for number in range(7)]

    first, second = (validation_batches(rows, rank) for rank in (0, 1))

    seen = sorted({number for batch in first + second for number in batch})
    assert seen == list(range(7)), f"only the rows {seen} of 7 are validated"
    assert len(first) == len(second), "one rank would wait for the other"


if __name__ == "__main__":
    test_each_row_is_validated()
