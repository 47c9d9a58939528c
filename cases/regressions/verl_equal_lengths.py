"""When all rows on a rank are equally long, their position ids are packed along the wrong axis.

From 0.9 on, the default trainer has TransferQueue pack them. In 0.8 `left_right_2_no_padding` does.

Versions: verl 0.9.1, TransferQueue 0.1.11, torch 2.13.0; also verl 0.8.0
Expected: Each micro-batch has its row's ids, as for rows of different lengths.
Actual:   RuntimeError: The size of tensor a (4) must match the size of tensor b (2) ...
"""

from importlib.util import find_spec
from unittest.mock import patch

import torch
from tensordict import TensorDict
from transformers.modeling_flash_attention_utils import _unpad_input
from verl.utils import tensordict_utils as tu
from verl.workers.engine.utils import prepare_micro_batches
from verl.workers.utils import padding


def packed_by_the_queue(rows):
    from transfer_queue.storage.managers import AsyncSimpleStorageManager

    pack = AsyncSimpleStorageManager._pack_field_values
    columns = {"input_ids": pack([row[0] for row in rows]), "position_ids": pack(rows)}
    return TensorDict(columns, batch_size=len(rows))


def packed_by_the_older_trainer(rows):
    positions = torch.nested.nested_tensor(rows).to_padded_tensor(-1)
    mask = (positions[:, 0] >= 0).long()
    columns = {"input_ids": mask, "attention_mask": mask, "response_mask": mask[:, 3:]}
    batch = TensorDict({**columns, "position_ids": positions}, batch_size=len(rows))
    with patch.object(padding, "unpad_input", _unpad_input):  # in place of FlashAttention's
        return padding.left_right_2_no_padding(batch)


def test_position_ids_of_equally_long_rows():
    pack = packed_by_the_queue if find_spec("verl.trainer.ppo.v1") else packed_by_the_older_trainer
    for lengths in (6, 5), (6, 6), (6,):
        rows = [torch.randint(1000, (4, length)) for length in lengths]  # Qwen-VL has 4 kinds of id
        batch = pack(rows)
        tu.assign_non_tensor(batch, use_dynamic_bsz=False, micro_batch_size_per_gpu=1)

        tu.maybe_fix_3d_position_ids(batch)  # in the worker
        micro_batches, _ = prepare_micro_batches(batch)  # in the engine

        given = [each["position_ids"].values().tolist() for each in micro_batches]
        assert given == [row.tolist() for row in rows], f"wrong ids for the lengths {lengths}"


if __name__ == "__main__":
    test_position_ids_of_equally_long_rows()
