"""With Transformers 4, the agent loop's call of Qwen2.5-VL's processor loses a clip's rate.

Versions: verl 0.8.0, with transformers 4.57.6 only
Expected: At one frame in two seconds, a step of two frames lasts four seconds.
Actual:   AssertionError: 1.0 seconds a step
"""

import json
import tempfile
from pathlib import Path

import transformers
from PIL import Image
from qwen_vl_utils import fetch_video
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.tokenizer import build_multimodal_processor_inputs


def qwen_processor(folder):
    """Build Qwen2.5-VL's processor with one token a byte, so that nothing is downloaded."""
    marks = ["<|vision_start|>", "<|video_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|image_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{{ part.text or '" + "".join(marks) + "' }}{% endfor %}"
        "{% endif %}{% endfor %}"
    )
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen2VLVideoProcessor()
    return transformers.Qwen2_5_VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def test_a_clip_keeps_its_rate(tmp_path):
    part = {"video": [Image.new("RGB", (56, 56))] * 4, "sample_fps": 0.5, "min_pixels": 3136}
    video = fetch_video(part, return_video_metadata=True)

    inputs = build_multimodal_processor_inputs(
        qwen_processor(tmp_path), text=["<|video_pad|>"], videos=[video]
    )

    [seconds] = inputs["second_per_grid_ts"].tolist()
    assert seconds == 4, f"{seconds} seconds a step"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_clip_keeps_its_rate(Path(folder))
