"""Qwen2.5-VL's `get_rope_index`, which the agent loop calls, puts text inside a clip's time.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The text after a clip goes on from the clip's highest position.
Actual:   AssertionError: temporal positions [0, 8, 1]
"""

import torch
import transformers


def model_without_weights():
    config = transformers.Qwen2_5_VLConfig(vision_config={"tokens_per_second": 2, "depth": 1})
    with torch.device("meta"):
        return transformers.Qwen2_5_VLModel(config)


def test_text_comes_after_the_clip():
    types = torch.tensor([[2, 2, 0]])  # a clip of two steps with one token each, then text

    positions, _ = model_without_weights().get_rope_index(
        input_ids=torch.zeros_like(types),
        mm_token_type_ids=types,
        video_grid_thw=torch.tensor([[2, 2, 2]]),
        second_per_grid_ts=torch.tensor([4.0]),
    )

    times = positions[0, 0].tolist()
    assert times == [0, 8, 9], f"temporal positions {times}"


if __name__ == "__main__":
    test_text_comes_after_the_clip()
