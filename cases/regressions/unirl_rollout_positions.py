"""Qwen-VL's rollout numbers an image's tokens like text, and replay gives them rows and columns.

Versions: unirl 0.2.0, transformers 5.12.1
Expected: The positions of replay, whose columns are [0, 1, 2, 1, 2, 3, 4, 5].
Actual:   AssertionError: the rollout's columns are [0, 1, 2, 3, 4, 5, ...]
"""

from types import SimpleNamespace

import torch
import transformers
from unirl.models.qwen_vl.ar import QwenVLARStage
from unirl.models.qwen_vl.conditions import QwenVLARConditions
from unirl.types.conditions import TextTokenCondition
from unirl.types.sampling import ARSamplingParams

TEXT, IMAGE = 1, 2  # token ids


def tiny_model():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.2}
    text = {"vocab_size": 32, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 0}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    torch.manual_seed(0)
    config = transformers.Qwen2_5_VLConfig(**parts, image_token_id=IMAGE)
    model = transformers.Qwen2_5_VLForConditionalGeneration(config).eval()
    model.lm_head.weight.data[IMAGE] = 0  # so that the answer has no placeholder
    return model


def test_the_rollout_has_the_positions_of_replay():
    model, passes = tiny_model(), []
    rotary = model.model.language_model.rotary_emb
    rotary.register_forward_pre_hook(lambda _, arguments: passes.append(arguments[1][:, 0]))
    tokenizer = SimpleNamespace(pad_token_id=0, eos_token_id=None)
    stage = QwenVLARStage(model=SimpleNamespace(transformer=model, tokenizer=tokenizer))
    ids = torch.tensor([[TEXT, IMAGE, IMAGE, IMAGE, IMAGE, TEXT]])  # an image of 2 by 2 tokens
    conditions = QwenVLARConditions(
        prompt=TextTokenCondition(input_ids=ids, attention_mask=torch.ones_like(ids)),
        pixel_values=[torch.zeros(16, 3 * 2 * 14 * 14)],
        image_grid_thw=[torch.tensor([[1, 4, 4]])],
    )
    greedy = ARSamplingParams(temperature=0.0, max_new_tokens=3)

    stage.replay(conditions, segment=stage.autoregress(conditions, sampling_params=greedy))

    prompt, *steps, replay = passes  # each has a row for time, for height and for width
    rollout = torch.cat([prompt, *(step[:, -1:] for step in steps)], dim=1)
    assert rollout.equal(replay[:, :-1]), f"the rollout's columns are {rollout[2].tolist()}"


if __name__ == "__main__":
    test_the_rollout_has_the_positions_of_replay()
