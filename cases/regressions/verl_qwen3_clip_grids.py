"""Qwen3-VL's `get_rope_index`, which the agent loop calls, runs out of grids in a clip.

Versions: verl 0.9.1, transformers 5.3.0
Expected: A position for each token.
Actual:   StopIteration
"""

import torch
import transformers


def model_without_weights():
    with torch.device("meta"):
        return transformers.Qwen3VLModel(transformers.Qwen3VLConfig(vision_config={"depth": 1}))


def test_each_step_of_a_clip_may_have_a_span():
    types = torch.tensor([[0, 2, 0, 2]])  # two steps of one token, each after its time stamp

    positions, _ = model_without_weights().get_rope_index(
        input_ids=torch.zeros_like(types),
        mm_token_type_ids=types,
        video_grid_thw=torch.tensor([[2, 2, 2]]),
    )

    assert positions[0, 0].tolist() == [0, 1, 2, 3]


if __name__ == "__main__":
    test_each_step_of_a_clip_may_have_a_span()
