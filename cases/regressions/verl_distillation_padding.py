"""Distillation crashes on a micro-batch that has only the trainer's own padding rows.

Such a row has no token of an answer, and the metrics take the minimum over those tokens.

Versions: verl 0.9.1
Expected: Metrics without an error.
Actual:   RuntimeError: min(): Expected reduction dim to be specified for input.numel() == 0...
"""

import torch
from verl.trainer.distillation.losses import compute_distillation_loss_range
from verl.trainer.ppo.padding_utils import construct_minimal_padding_template


def test_a_micro_batch_may_have_only_padding():
    padding, _ = construct_minimal_padding_template({}, {}, eos_token_id=0)
    mask = padding["response_mask"][None]

    metrics = compute_distillation_loss_range(torch.zeros(mask.shape), mask)

    assert isinstance(metrics, dict)


if __name__ == "__main__":
    test_a_micro_batch_may_have_only_padding()
