"""A micro-batch with an image and a clip calls the vision encoder twice, and any other once.

FSDP gathers the encoder's weights from all ranks in each call, so ranks whose counts differ hang.
This test counts the calls in one process.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The same number of calls for each micro-batch.
Actual:   AssertionError: qwen2_5_vl calls its encoder {'image': 1, 'clip': 1, 'both': 2}
"""

import torch
import transformers
from verl.models.transformers.qwen2_vl import qwen2_vl_base_forward
from verl.models.transformers.qwen3_5 import qwen3_5_base_forward
from verl.models.transformers.qwen3_vl import qwen3_vl_base_forward

FORWARDS = {
    "qwen2_5_vl": qwen2_vl_base_forward,
    "qwen3_vl": qwen3_vl_base_forward,
    "qwen3_5": qwen3_5_base_forward,
}
TEXT, IMAGE, CLIP = 1, 2, 3  # token ids


def tiny_model(family):
    sizes = {"hidden_size": 32, "intermediate_size": 32}
    text = {"vocab_size": 16, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 0}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    text |= {"layer_types": ["full_attention"], "partial_rotary_factor": 1.0}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "patch_size": 14}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    tokens = {"image_token_id": IMAGE, "video_token_id": CLIP}
    config = transformers.AutoConfig.for_model(family, **parts, **tokens)
    return transformers.AutoModel.from_config(config)


def calls_of_the_encoder(family, ids, inputs):
    model, calls = tiny_model(family), []
    model.visual.register_forward_hook(lambda *_: calls.append(1))
    FORWARDS[family](model, torch.tensor([ids]), **inputs, use_cache=False)
    return len(calls)


def test_each_rank_calls_the_encoder_equally_often():
    pixels, grid = torch.zeros(4, 3 * 2 * 14 * 14), torch.tensor([[1, 2, 2]])  # one token
    image = {"pixel_values": pixels, "image_grid_thw": grid}
    clip = {"pixel_values_videos": pixels, "video_grid_thw": grid}
    for family in FORWARDS:
        ranks = {
            "image": ([IMAGE, TEXT], image),
            "clip": ([CLIP, TEXT], clip),
            "both": ([IMAGE, CLIP, TEXT], image | clip),
        }
        if family != "qwen2_5_vl":  # which crashes on text alone, for another reason
            ranks["text"] = [TEXT], {}

        calls = {name: calls_of_the_encoder(family, *batch) for name, batch in ranks.items()}

        assert len(set(calls.values())) == 1, f"{family} calls its encoder {calls}"


if __name__ == "__main__":
    test_each_rank_calls_the_encoder_equally_often()
