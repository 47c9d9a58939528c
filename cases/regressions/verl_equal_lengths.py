"""When all rows of a batch are equally long, their position ids are packed along the wrong axis.

Versions: verl 0.9.1, torch 2.13.0
Expected: The ids of two rows of 6 tokens side by side, in the shape (4, 12), as for rows of
          different lengths.
Actual:   AssertionError: the engine gets position ids of the shape (8, 6)
"""

import torch
from tensordict import TensorDict
from verl.utils.tensordict_utils import maybe_fix_3d_position_ids
from verl.workers.utils.padding import left_right_2_no_padding


def test_position_ids_of_equally_long_rows():
    positions = torch.arange(2 * 4 * 6).reshape(2, 4, 6)  # row, Qwen-VL's four kinds of id, token
    ones = torch.ones(2, 6, dtype=torch.long)
    columns = {"input_ids": ones, "attention_mask": ones, "response_mask": ones[:, 3:]}
    batch = TensorDict({**columns, "position_ids": positions}, batch_size=2)

    batch = left_right_2_no_padding(batch)  # in the trainer
    maybe_fix_3d_position_ids(batch)  # in the worker

    packed = batch["position_ids"].values()
    assert packed.shape == (4, 12), f"the engine gets position ids of the shape {(*packed.shape,)}"
    assert packed.equal(torch.cat(list(positions), dim=1))


if __name__ == "__main__":
    test_position_ids_of_equally_long_rows()
