"""When all rows of a batch are equally long, their position ids are packed along the wrong axis.

The trainer inherits this step from VERL's older trainer, which calls `left_right_2_no_padding`.

Versions: agentlightning 1.0.2, verl 0.8.0, torch 2.13.0
Expected: Each micro-batch has its row's ids, as for rows of different lengths.
Actual:   RuntimeError: The size of tensor a (4) must match the size of tensor b (2) ...
"""

from types import SimpleNamespace
from unittest.mock import patch

import torch
from agentlightning.verl.trainer import AgentLightningRayPPOTrainer
from omegaconf import OmegaConf
from transformers.modeling_flash_attention_utils import _unpad_input
from verl import DataProto
from verl.utils import tensordict_utils as tu
from verl.workers.utils import padding


def test_position_ids_of_equally_long_rows():
    positions = torch.arange(2 * 4 * 6).reshape(2, 4, 6)  # row, Qwen-VL's four kinds of id, token
    ones = torch.ones(2, 6, dtype=torch.long)
    columns = {"input_ids": ones, "attention_mask": ones, "position_ids": positions}
    columns |= dict.fromkeys(("prompts", "responses", "response_mask"), ones[:, 3:])
    given = []

    def compute_log_prob(batch):
        """Cut the batch up as VERL's worker does, and run no model."""
        tu.maybe_fix_3d_position_ids(batch)
        given.extend(each["position_ids"].values() for each in tu.chunk_tensordict(batch, 2))
        outputs = dict.fromkeys(("log_probs", "entropy"), batch["input_ids"].float())
        return tu.get_tensordict(outputs, {"metrics": {"mfu": 0}})

    trainer = object.__new__(AgentLightningRayPPOTrainer)
    trainer.config = OmegaConf.create({"actor_rollout_ref": {"actor": {}}})
    trainer.actor_rollout_wg = SimpleNamespace(compute_log_prob=compute_log_prob)

    with patch.object(padding, "unpad_input", _unpad_input):  # in place of FlashAttention's
        trainer._compute_old_log_prob(DataProto.from_dict(columns))

    assert [ids.tolist() for ids in given] == positions.tolist(), f"the model gets {given}"


if __name__ == "__main__":
    test_position_ids_of_equally_long_rows()
