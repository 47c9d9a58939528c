"""In Qwen3.5's linear attention, a packed sample starts from the state of the sample before it.

VERL passes `cu_seqlens` to Transformers' own kernel, whose `**kwargs` take it and ignore it.

Versions: verl 0.9.1, transformers 5.10.4, without flash-linear-attention
Expected: The same output for a sample, whether it is packed or alone.
Actual:   AssertionError: packed sample 2 of 2 is off by ...
"""

from importlib.util import find_spec
from unittest import SkipTest

import torch
from transformers import Qwen3_5TextConfig
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5GatedDeltaNet
from verl.models.transformers.qwen3_5 import qwen3_5_gated_delta_net_forward as forward


def tiny_layer():
    heads = {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    widths = {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    layer = Qwen3_5GatedDeltaNet(Qwen3_5TextConfig(hidden_size=16, **heads, **widths), layer_idx=0)
    layer.A_log.data.fill_(-3)  # so that the state fades slowly
    layer.causal_conv1d_fn = None  # which needs a GPU, where it is installed
    return layer


def test_a_packed_sample_does_not_see_the_one_before_it():
    if find_spec("fla"):
        raise SkipTest("flash-linear-attention replaces the kernel")
    torch.manual_seed(0)
    layer, states = tiny_layer(), torch.randn(1, 8, 16)

    packed = forward(layer, states, cu_seqlens=torch.tensor([0, 5, 8]))

    for number, tokens in enumerate((slice(0, 5), slice(5, 8)), start=1):
        error = (packed[:, tokens] - forward(layer, states[:, tokens])).abs().max().item()
        assert error < 1e-4, f"packed sample {number} of 2 is off by {error:.2g}"


if __name__ == "__main__":
    test_a_packed_sample_does_not_see_the_one_before_it()
