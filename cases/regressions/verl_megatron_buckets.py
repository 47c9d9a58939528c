"""On Megatron, `pad_to_length` gives a vision model offsets that do not fit its mask.

Megatron-Bridge packs the rows by the mask, and the attention then trusts the offsets. Only the
offsets count the padding that fills the bucket.

Versions: verl 0.9.1, megatron-core 0.18.2, not on Windows
Expected: Rows of the same lengths by the offsets and by the mask.
Actual:   AssertionError: the offsets give rows of [5, 11] tokens, and the mask of [5, 3]
"""

from importlib.util import find_spec
from unittest import SkipTest, mock

import torch


def test_the_offsets_fit_the_mask():
    if not find_spec("megatron"):
        raise SkipTest("it needs megatron-core, which runs only on Linux")
    from verl.models.mcore.model_forward import gptmodel_forward_model_engine

    one_rank = {
        "get_tensor_model_parallel_world_size": lambda: 1,
        "get_context_parallel_world_size": lambda: 1,
        "get_context_parallel_rank": lambda: 0,
    }
    ids = torch.nested.nested_tensor([[1] * 5, [1] * 3], layout=torch.jagged)
    model = mock.Mock(pre_process=True, post_process=False)  # the first stage of a pipeline
    for bucket in None, 16:
        with mock.patch.multiple("megatron.core.parallel_state", **one_rank):
            gptmodel_forward_model_engine(
                model, ids, {}, vision_model=True, pad_token_id=0, pad_to_length_bucket=bucket
            )

        given = model.call_args.kwargs
        offsets = given["packed_seq_params"].cu_seqlens_q_padded.diff().tolist()
        mask = given["attention_mask"].sum(dim=1).tolist()
        assert offsets == mask, f"the offsets give rows of {offsets} tokens, and the mask of {mask}"


if __name__ == "__main__":
    test_the_offsets_fit_the_mask()
