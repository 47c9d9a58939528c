"""The agent loop makes `mm_token_type_ids` from a text without its placeholders.

It replaces them later for Qwen, whose processor is used here, and not for Gemma. That matters only
for the larger Gemma 4 models: those with `use_bidirectional_attention="vision"`.

Versions: verl 0.9.1, transformers 5.10.4
Expected: A mark on each of the image's 64 tokens.
Actual:   AssertionError: 0 tokens are marked
"""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker


def qwen3_processor(folder):
    """Build Qwen3-VL's processor with one token a byte, so that nothing is downloaded."""
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|video_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{{ part.text or '" + "".join(marks) + "' }}{% endfor %}"
        "{% endif %}{% endfor %}"
    )
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16, min_pixels=256**2, max_pixels=4096**2
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def test_the_token_types_mark_the_image(tmp_path):
    worker = object.__new__(AgentLoopWorker)
    worker.processor = qwen3_processor(tmp_path)
    worker.tokenizer = worker.processor.tokenizer
    images = [Image.new("RGB", (256, 256), "red")]
    text = "<|vision_start|><|image_pad|><|vision_end|>Colour?"
    ids = worker.processor(text=[text], images=images, return_tensors="pt")["input_ids"]
    output = SimpleNamespace(multi_modal_data={"images": images}, mm_processor_kwargs={})

    marked = int(worker._compute_multi_modal_inputs(output, ids)["mm_token_type_ids"].sum())

    assert marked == 64, f"{marked} tokens are marked"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_the_token_types_mark_the_image(Path(folder))
