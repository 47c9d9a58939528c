"""The agent loop's temporal position ids for Qwen2.5-VL ignore a clip's rate.

Versions: verl 0.9.1, transformers 5.10.4
Expected: Steps of four seconds are eight positions apart, at two positions a second.
Actual:   AssertionError: temporal positions [0, 2]
"""

from types import SimpleNamespace

import torch
import transformers
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker


def model_without_weights():
    config = transformers.Qwen2_5_VLConfig(vision_config={"tokens_per_second": 2, "depth": 1})
    with torch.device("meta"):
        return transformers.Qwen2_5_VLModel(config)


def test_temporal_positions_follow_the_rate():
    rope = model_without_weights().get_rope_index
    processor = SimpleNamespace(get_rope_index=rope, image_token_id=1, video_token_id=2)
    ids = torch.tensor([[2, 2, 0]])  # a clip of two steps with one token each, then text
    inputs = {
        "video_grid_thw": torch.tensor([[2, 2, 2]]),
        "second_per_grid_ts": torch.tensor([4.0]),
        "mm_token_type_ids": ids,
    }

    worker = SimpleNamespace(processor=processor)
    positions = AgentLoopWorker._compute_position_ids(worker, ids, torch.ones_like(ids), inputs)

    steps = positions[0, 1, :2].tolist()
    assert steps == [0, 8], f"temporal positions {steps}"


if __name__ == "__main__":
    test_temporal_positions_follow_the_rate()
