"""A batch without an image gets one row of position ids, which VERL refuses for Qwen2.5-VL.

Versions: agentlightning 1.0.2, verl 0.8.0
Expected: Four rows of position ids, as for a batch with an image.
Actual:   ValueError: position_ids should be a 3D tensor of shape (4, batch_size, seq_length).
"""

import json
import tempfile
from pathlib import Path

import transformers
from agentlightning.verl.agl_rollout_manager import CompletedRollout, Triplet
from agentlightning.verl.rollout_adapter import RolloutAdapter
from verl.models.transformers.qwen2_vl import process_position_ids
from verl.utils import hf_processor


def qwen_processor(folder):
    """Load Qwen2.5-VL's processor as the trainer does, with a vocabulary of one token."""
    (folder / "vocab.json").write_text(json.dumps({"a": 0}), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens(["<|image_pad|>", "<|video_pad|>"], special_tokens=True)
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen2VLVideoProcessor()
    transformers.Qwen2_5_VLProcessor(images, tokenizer, videos).save_pretrained(folder)
    transformers.Qwen2_5_VLConfig().save_pretrained(folder)
    return hf_processor(str(folder))


def test_a_batch_may_have_no_image(tmp_path):
    turn = Triplet(prompt={"token_ids": [0, 0]}, response={"token_ids": [0], "log_probs": None})
    place = {"rollout_id": "r", "data_id": "d", "step": 0, "sample_idx_in_step": 0}
    rollout = CompletedRollout(**place, enqueue_time=0, final_reward=1, triplets=[turn])
    limits = {"max_prompt_length": 2, "max_response_length": 1, "pad_token_id": 0}
    adapter = RolloutAdapter(
        **limits,
        device="cpu",
        processor=qwen_processor(tmp_path),
        trace_aggregator_level="transition",
    )

    batch, _ = adapter.get_train_data_batch([rollout])

    assert len(process_position_ids(batch.batch["position_ids"].transpose(0, 1))) == 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_batch_may_have_no_image(Path(folder))
