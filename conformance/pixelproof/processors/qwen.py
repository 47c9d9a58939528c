"""Real Transformers processors, built without weights or downloads, and their inverses."""

import json
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pixelproof.model.grid import Grid
from pixelproof.model.job import Job
from pixelproof.model.surface import Limit

QWEN_GRID = Grid(step=28, min_pixels=3136, max_pixels=12_845_056)
QWEN_ASPECT = Limit("aspect-over-200", "Qwen takes no aspect ratio over 200")
UNRESIZED_CLIP = Limit("row-mixed-sizes", "CLIP without resizing stacks the images of a row")
VISION_START, IMAGE_PAD, VISION_END = 259, 261, 260
QWEN_TOKENS = "endoftext im_start im_end vision_start vision_end image_pad video_pad"
QWEN_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_vocabulary() -> dict[str, int]:
    from tokenizers.pre_tokenizers import ByteLevel

    return {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}


def write_folder(files: dict[str, Any]) -> str:
    folder = tempfile.mkdtemp()
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        Path(folder, name).write_text(text, encoding="utf-8", newline="")
    return folder


@cache
def qwen_folder() -> str:
    """A Qwen2.5-VL model folder without a model: one token for each byte."""
    special = [f"<|{name}|>" for name in QWEN_TOKENS.split()]
    added = {256 + n: {"content": token, "special": True} for n, token in enumerate(special)}
    images = {
        "processor_class": "Qwen2_5_VLProcessor",
        "min_pixels": 3136,
        "max_pixels": 12_845_056,
    }
    images |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    ids = {"vision_start_token_id": 259, "image_token_id": 261, "video_token_id": 262}
    ids |= {"bos_token_id": 256, "eos_token_id": 258}
    return write_folder(
        {
            "vocab.json": byte_vocabulary(),
            "merges.txt": "#version: 0.2\n",
            "chat_template.jinja": QWEN_TEMPLATE,
            "config.json": {"model_type": "qwen2_5_vl", **ids},
            "tokenizer_config.json": {
                "tokenizer_class": "Qwen2Tokenizer",
                "added_tokens_decoder": added,
                "pad_token": special[0],
                "eos_token": special[2],
            },
            "preprocessor_config.json": {"image_processor_type": "Qwen2VLImageProcessor", **images},
            "video_preprocessor_config.json": {"video_processor_type": "Qwen2VLVideoProcessor"},
        }
    )


@cache
def qwen_processor() -> Any:
    from transformers import AutoProcessor

    return AutoProcessor.from_pretrained(qwen_folder())


@cache
def clip_processor() -> Any:
    """It neither resizes nor crops, so every pixel can be checked."""
    from transformers import CLIPImageProcessor, CLIPProcessor, CLIPTokenizer

    words = [*byte_vocabulary(), *(f"{each}</w>" for each in byte_vocabulary())]
    vocabulary = {word: n for n, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    folder = write_folder({"vocab.json": vocabulary, "merges.txt": "#version: 0.2\n"})
    images = CLIPImageProcessor(
        do_resize=False, do_center_crop=False, image_mean=[0.5] * 3, image_std=[0.5] * 3
    )
    return CLIPProcessor(images, CLIPTokenizer.from_pretrained(folder))


def levels(values: Any) -> Any:
    return np.rint(values * 127.5 + 127.5).clip(0, 255).astype(np.uint8)


def images_in(inputs: Any) -> list[Any]:
    """The pictures that a processor's `pixel_values` hold. All 256 levels invert exactly."""
    if not inputs or inputs.get("pixel_values") is None:
        return []
    values = inputs["pixel_values"].float().numpy()
    if inputs.get("image_grid_thw") is None:
        return list(levels(values).transpose(0, 2, 3, 1))
    # Qwen: 14 px patches of 3 colours and 2 frames, listed in blocks of 2 x 2.
    patches, images = levels(values.reshape(-1, 3, 2, 14, 14)[:, :, 0]), []
    for _, high, wide in inputs["image_grid_thw"].tolist():
        own, patches = patches[: high * wide], patches[high * wide :]
        blocks = own.reshape(high // 2, wide // 2, 2, 2, 3, 14, 14).transpose(0, 2, 5, 1, 3, 6, 4)
        images.append(blocks.reshape(high * 14, wide * 14, 3))
    return images


def turns_in(tokenizer: Any, input_ids: Any) -> dict[str, str]:
    """The text of each role in a tokenised chat."""
    ids = np.asarray(input_ids)
    chat = tokenizer.decode(ids[(ids != 256) & (ids < VISION_START)].tolist())
    return dict(re.findall(r"<\|im_start\|>(\w+)\n(.*?)<\|im_end\|>", chat, re.S))


def share_out(images: list[Any], counts: list[int]) -> list[list[Any]]:
    """Deal a batch's images to its rows in turn, as a model does. The last row gets any surplus."""
    starts = [sum(counts[:at]) for at in range(len(counts))]
    return [images[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def prompt_limit(job: Job) -> int:
    """More tokens than any row needs: a row lost to our own limit would be a false alarm."""

    def tokens(image: Any) -> int:
        width = image.options.get("resized_width", image.size[0])
        height = image.options.get("resized_height", image.size[1])
        return (width // 28 + 2) * (height // 28 + 2) + 64

    return 128 + max(len(row.text.encode()) + sum(map(tokens, row.images)) for row in job.rows)
