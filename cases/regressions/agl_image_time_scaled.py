"""Qwen2.5-VL's `get_rope_index` multiplies the temporal position of an image.

Versions: agentlightning 1.0.2, transformers 5.3.0
Expected: The image goes on from the text before it.
Actual:   AssertionError: temporal positions [0, 1, 4]
"""

import torch
import transformers


def model_without_weights():
    config = transformers.Qwen2_5_VLConfig(vision_config={"tokens_per_second": 2, "depth": 1})
    with torch.device("meta"):
        return transformers.Qwen2_5_VLModel(config)


def test_an_image_comes_right_after_its_text():
    types = torch.tensor([[0, 0, 1]])  # text, then an image of one token

    positions, _ = model_without_weights().get_rope_index(
        input_ids=torch.zeros_like(types),
        mm_token_type_ids=types,
        image_grid_thw=torch.tensor([[1, 2, 2]]),
    )

    times = positions[0, 0].tolist()
    assert times == [0, 1, 2], f"temporal positions {times}"


if __name__ == "__main__":
    test_an_image_comes_right_after_its_text()
