"""Qwen2.5-VL's `get_rope_index`, which the agent loop calls, gives a whole clip one time.

Versions: verl 0.9.1, transformers 5.3.0
Expected: The second step comes a second after the first.
Actual:   AssertionError: temporal positions [0, 0]
"""

import torch
import transformers


def model_without_weights():
    config = transformers.Qwen2_5_VLConfig(vision_config={"tokens_per_second": 2, "depth": 1})
    with torch.device("meta"):
        return transformers.Qwen2_5_VLModel(config)


def test_each_step_of_a_clip_has_its_own_time():
    types = torch.tensor([[2, 2]])  # a clip of two steps with one token each

    positions, _ = model_without_weights().get_rope_index(
        input_ids=torch.zeros_like(types),
        mm_token_type_ids=types,
        video_grid_thw=torch.tensor([[2, 2, 2]]),
    )

    times = positions[0, 0].tolist()
    assert times == [0, 2], f"temporal positions {times}"


if __name__ == "__main__":
    test_each_step_of_a_clip_has_its_own_time()
