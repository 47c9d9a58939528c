"""Qwen2.5-VL's patched forward crashes on a micro-batch that has no image or clip.

It runs the encoder on a dummy image, and takes the output object of Transformers 5 for a tensor.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The states of the text alone, and a gradient for the encoder, which FSDP waits for.
Actual:   AttributeError: 'BaseModelOutputWithPooling' object has no attribute 'mean'
"""

import torch
import transformers
from verl.models.transformers.qwen2_vl import qwen2_vl_base_forward


def tiny_model():
    sizes = {"hidden_size": 32, "intermediate_size": 32}
    text = {"vocab_size": 16, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 0}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.Qwen2_5_VLConfig(text_config=sizes | text, vision_config=sizes | vision)
    return transformers.Qwen2_5_VLModel(config)


def test_a_micro_batch_may_have_no_image():
    model, ids = tiny_model(), torch.tensor([[1, 2, 3]])

    states = qwen2_vl_base_forward(model, ids).last_hidden_state

    torch.testing.assert_close(states, model.language_model(ids).last_hidden_state)
    states.sum().backward()
    assert all(each.grad is not None for each in model.visual.parameters()), "no gradient"


if __name__ == "__main__":
    test_a_micro_batch_may_have_no_image()
