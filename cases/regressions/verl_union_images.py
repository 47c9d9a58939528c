"""`DataProto.union` cannot join two batches that hold equal multi_modal_inputs.

Versions: verl 0.9.1
Expected: One batch with those inputs, as for any other column that is equal in both.
Actual:   RuntimeError: Boolean value of Tensor with more than one value is ambiguous
"""

import torch
from verl import DataProto
from verl.utils.dataset.rl_dataset import collate_fn


def test_union_of_batches_with_equal_images():
    def batch():
        row = {
            "input_ids": torch.arange(3),
            "multi_modal_inputs": {"pixel_values": torch.ones(4, 8)},
        }
        return DataProto.from_single_dict(collate_fn([row]))

    [inputs] = batch().union(batch()).non_tensor_batch["multi_modal_inputs"]

    assert inputs["pixel_values"].equal(torch.ones(4, 8))


if __name__ == "__main__":
    test_union_of_batches_with_equal_images()
