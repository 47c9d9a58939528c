"""Qwen2.5-VL's `get_rope_index`, which the agent loop calls, cuts a step to whole seconds.

Versions: verl 0.9.1, transformers 5.10.4
Expected: Steps of half a second are one position apart, at two positions a second.
Actual:   AssertionError: temporal positions [0, 0]
"""

import torch
import transformers


def model_without_weights():
    config = transformers.Qwen2_5_VLConfig(vision_config={"tokens_per_second": 2, "depth": 1})
    with torch.device("meta"):
        return transformers.Qwen2_5_VLModel(config)


def test_a_step_may_be_shorter_than_a_second():
    types = torch.tensor([[2, 2, 0]])  # a clip of two steps with one token each, then text

    positions, _ = model_without_weights().get_rope_index(
        input_ids=torch.zeros_like(types),
        mm_token_type_ids=types,
        video_grid_thw=torch.tensor([[2, 2, 2]]),
        second_per_grid_ts=torch.tensor([0.5]),
    )

    steps = positions[0, 0, :2].tolist()
    assert steps == [0, 1], f"temporal positions {steps}"


if __name__ == "__main__":
    test_a_step_may_be_shorter_than_a_second()
