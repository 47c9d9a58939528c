"""vLLM is sent one placeholder for each step of a Qwen3-VL clip, and fills only the first.

Versions: verl 0.9.1
Expected: One placeholder for one clip, since vLLM writes all steps and time stamps itself.
Actual:   AssertionError: 2 placeholders for one clip
"""

from types import SimpleNamespace

from transformers import Qwen2VLImageProcessor
from verl.workers.rollout.utils import qwen2_5_vl_dedup_image_tokens

STAMP, START, END, IMAGE, VIDEO = range(5)


def test_a_clip_of_two_steps_has_one_placeholder():
    processor = SimpleNamespace(
        image_processor=Qwen2VLImageProcessor(),  # Qwen3-VL has this one too
        image_token_id=IMAGE,
        video_token_id=VIDEO,
        vision_start_token_id=START,
        vision_end_token_id=END,
    )
    step = [STAMP, START, VIDEO, VIDEO, END]

    sent = qwen2_5_vl_dedup_image_tokens([START, *step, *step, END], processor)

    assert sent.count(VIDEO) == 1, f"{sent.count(VIDEO)} placeholders for one clip"


if __name__ == "__main__":
    test_a_clip_of_two_steps_has_one_placeholder()
