"""With attn_implementation=sdpa, Qwen2.5-VL's patched attention crashes on one sample alone.

VERL still calls Transformers' FlashAttention code, and names no implementation. Transformers has
loaded none, since the model did not ask for one. That is so also where flash-attn is installed.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The same states as without the patch.
Actual:   ValueError: Could not find any flash attn implementation based on your environment.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
import transformers
from transformers.integrations import flash_attention
from transformers.models.qwen2_5_vl import modeling_qwen2_5_vl
from transformers.models.qwen2_vl import modeling_qwen2_vl
from verl.models.transformers import qwen2_vl
from verl.models.transformers.monkey_patch import apply_monkey_patch

# VERL defines these only beside flash-attn, which needs a GPU.
FLAGS = "_flash_use_top_left_mask", "_flash_supports_window_size", "_flash_supports_deterministic"


def model_with_sdpa():
    sizes = {"hidden_size": 32, "intermediate_size": 32}
    text = {"vocab_size": 16, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 0}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    config = transformers.Qwen2_5_VLConfig(**parts, attn_implementation="sdpa")
    return transformers.Qwen2_5_VLForConditionalGeneration(config)


@contextmanager
def patched_by_verl(model):
    """Afterwards, undo what VERL has changed for the whole process."""
    changed = [(flash_attention, "_flash_attention_forward")]
    for name, value in (vars(modeling_qwen2_5_vl) | vars(modeling_qwen2_vl)).items():
        if name.startswith("Qwen2") and hasattr(value, "forward"):
            changed.append((value, "forward"))
    with ExitStack() as stack:
        for owner, name in changed:
            stack.enter_context(mock.patch.object(owner, name, getattr(owner, name)))
        flags = dict.fromkeys(FLAGS, False)
        stack.enter_context(mock.patch.multiple(qwen2_vl, create=True, **flags))
        apply_monkey_patch(model, use_remove_padding=True)
        yield


def test_a_sample_alone_gets_the_attention_that_was_asked_for():
    model = model_with_sdpa()
    row = {"input_ids": torch.tensor([[1, 2, 3]]), "position_ids": torch.arange(3).expand(4, 1, 3)}
    expected = model.model.language_model(**row, use_cache=False).last_hidden_state

    with patched_by_verl(model):
        states = model.model.language_model(**row, use_cache=False).last_hidden_state

    torch.testing.assert_close(states, expected)


if __name__ == "__main__":
    test_a_sample_alone_gets_the_attention_that_was_asked_for()
