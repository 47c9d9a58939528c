"""With CLIP's processor, the rows of a picture that is 3 pixels high are taken for its colours.

Versions: agentlightning 1.0.2, transformers 4.57.6; not with transformers 5
Expected: A red picture is trained on as red.
Actual:   AssertionError: training gets the colour [86, 86, 86]
"""

import base64
import io
import json
import tempfile
from pathlib import Path

import transformers
from agentlightning.verl.agl_rollout_manager import CompletedRollout, Triplet
from agentlightning.verl.rollout_adapter import RolloutAdapter
from PIL import Image


def clip_processor(folder):
    """Build CLIP's processor with a vocabulary of two tokens, so that nothing is downloaded."""
    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder)
    return transformers.CLIPProcessor(
        transformers.CLIPImageProcessor(do_normalize=False), tokenizer
    )


def test_a_thin_picture_keeps_its_colours(tmp_path):
    file = io.BytesIO()
    Image.new("RGB", (3, 3), "red").save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    turn = Triplet(
        prompt={"token_ids": [1, 2]},
        response={"token_ids": [3], "log_probs": None},
        image_urls=[url],
    )
    place = {"rollout_id": "r", "data_id": "d", "step": 0, "sample_idx_in_step": 0}
    rollout = CompletedRollout(**place, enqueue_time=0, final_reward=1, triplets=[turn])
    limits = {"max_prompt_length": 2, "max_response_length": 1, "pad_token_id": 0}
    adapter = RolloutAdapter(
        **limits,
        device="cpu",
        processor=clip_processor(tmp_path),
        trace_aggregator_level="transition",
    )

    batch, _ = adapter.get_train_data_batch([rollout])

    pixels = batch.non_tensor_batch["multi_modal_inputs"][0]["pixel_values"]
    colour = (255 * pixels.mean(dim=(0, 2, 3))).round().int().tolist()
    assert colour == [255, 0, 0], f"training gets the colour {colour}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_thin_picture_keeps_its_colours(Path(folder))
