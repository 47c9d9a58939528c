"""The tokenizer and chat format that every processor here shares: ChatML, one token a byte."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixelproof.api.job import answer_of
from pixelproof.api.scenario import CLIP_MARK, MARK
from pixelproof.api.tensors import Tokens, Turn

SPECIAL_TOKENS = (
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
)
PAD, TURN_START, TURN_END, VISION_START, VISION_END, IMAGE_PAD, VIDEO_PAD = range(256, 263)
FRAMED_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
FRAMED_VIDEO = "<|vision_start|><|video_pad|><|vision_end|>"
_STAMP = r"<(-?\d+\.\d) seconds>"  # before each step of a clip, for Qwen3-VL
# Longer than the system prompt that it replaces, as real schemas are.
TOOLS_PROMPT = "You may call tools to look at the image."
_IS_IMAGE = "part.type == 'image' or 'image' in part or 'image_url' in part"
_IS_CLIP = "part.type == 'video' or 'video' in part"
_REFUSALS = (
    "{% if 'user' not in messages | map(attribute='role') %}"
    "{{ raise_exception('This chat has no message of the user.') }}{% endif %}"
    "{% for m in messages %}{% if m.role == 'system' %}"
    "{% if not loop.first %}{{ raise_exception('A system message must come first.') }}{% endif %}"
    "{% for part in ([] if m.content is string else m.content) %}"
    "{% if " + _IS_IMAGE + " or " + _IS_CLIP + " %}"
    "{{ raise_exception('A system message takes only text.') }}"
    "{% endif %}{% endfor %}{% endif %}{% endfor %}"
)


def chat_template(
    image: str, system: str = "", *, text_only: Sequence[str] = (), is_strict: bool = False
) -> str:
    """Return the Jinja template that writes `image` for each image part.

    Like Qwen's, it takes any part with the key `image` for an image, even if that key is null.
    A chat without a system prompt is given `system`. In messages of the roles `text_only`, images
    and clips are left out. A strict template refuses the chats that Qwen3.5's does.
    """
    default = f"<|im_start|>system\n{system}<|im_end|>\n" if system else ""
    takes_media = f"m.role not in {list(text_only)}"
    return (
        (_REFUSALS if is_strict else "")
        + "{% if tools %}<|im_start|>system\n" + TOOLS_PROMPT + "<|im_end|>\n"
        "{% elif messages[0].role != 'system' %}" + default + "{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
        "{% if " + _IS_IMAGE + " %}{{ '" + image + "' if " + takes_media + " }}"
        "{% elif " + _IS_CLIP + " %}{{ '" + FRAMED_VIDEO + "' if " + takes_media + " }}"
        "{% else %}{{ part.text }}{% endif %}"
        "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )  # fmt: skip


def byte_vocabulary() -> dict[str, int]:
    """Map the letter that a byte-level tokenizer has for each byte to the value of that byte."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    vocabulary = {chr(byte): byte for byte in visible}
    return vocabulary | {chr(256 + at): byte for at, byte in enumerate(others)}


def tokenizer_files(vision_start: str = "<|vision_start|>", **named_tokens: str) -> dict[str, Any]:
    """Return the tokenizer's files. A processor may look special tokens up by other names."""
    texts = dict(enumerate(SPECIAL_TOKENS, PAD)) | {VISION_START: vision_start}
    added = {token: {"content": text, "special": True} for token, text in texts.items()}
    config = {
        "tokenizer_class": "Qwen2Tokenizer",
        "added_tokens_decoder": added,
        "pad_token": "<|endoftext|>",
        "eos_token": "<|im_end|>",
    }
    return {
        "vocab.json": byte_vocabulary(),
        "merges.txt": "#version: 0.2\n",
        "tokenizer_config.json": config | {"extra_special_tokens": named_tokens}
        if named_tokens
        else config,
    }


def encode_prompt(turns: Iterable[Turn], spans: Iterable[int]) -> list[int]:
    """Tokenize a chat as an inference server would, with spans of these lengths."""
    ids: list[int] = []
    lengths = iter(spans)
    for turn in turns:
        first, *rest = turn.content.split(MARK)
        ids += [TURN_START, *f"{turn.role}\n{first}".encode()]
        for text in rest:
            ids += [VISION_START, *[IMAGE_PAD] * next(lengths), VISION_END, *text.encode()]
        ids += [TURN_END, *b"\n"]
    return [*ids, TURN_START, *b"assistant\n"]


def decode(ids: Iterable[int]) -> str:
    pieces = (
        bytes([token]) if token < PAD else SPECIAL_TOKENS[token - PAD].encode() for token in ids
    )
    return b"".join(pieces).decode(errors="replace")


def turns_in(ids: Iterable[int], around_image: str = "") -> tuple[Turn, ...]:
    """Read the messages back. `around_image` is text that a processor puts on each side of one."""
    image = r"<\|vision_start\|>(?:<\|image_pad\|>)+<\|vision_end\|>"
    text = re.sub(around_image + image + around_image, MARK, decode(ids))
    step = r"<\|vision_start\|>(?:<\|video_pad\|>)+<\|vision_end\|>"
    stamped = f"(?:{_STAMP}{step})+"
    # Some releases of Transformers keep the template's own start and end around stamped steps.
    text = re.sub(rf"<\|vision_start\|>{stamped}<\|vision_end\|>|{stamped}|{step}", CLIP_MARK, text)
    turn = r"<\|im_start\|>(\w+)\n(.*?)(?:<\|im_end\|>|\Z)"
    return tuple(Turn(role, content) for role, content in re.findall(turn, text, re.DOTALL))


def spans_in(ids: NDArray[Any], placeholder: int = IMAGE_PAD) -> tuple[range, ...]:
    """Find each run of placeholders."""
    edges = np.flatnonzero(np.diff(ids == placeholder, prepend=False, append=False)).tolist()
    return tuple(map(range, edges[::2], edges[1::2]))


def stamp_before(ids: NDArray[Any], span: range) -> float:
    """Return the time that stands before a span's start token, or NaN if none does."""
    found = re.search(_STAMP + "$", decode(ids[max(span.start - 24, 0) : span.start - 1].tolist()))
    return float(found[1]) if found else math.nan


def is_framed(ids: NDArray[Any], span: range) -> bool:
    inside = span.start > 0 and span.stop < len(ids)
    return inside and (ids[span.start - 1], ids[span.stop]) == (VISION_START, VISION_END)


def row_answered(tokens: Tokens) -> int | None:
    """Return the id of the row whose answer ends the sequence, if it ends in a whole one."""
    answer = tokens.turns[-1].content if tokens.turns else ""
    return int(answer) if answer.isdecimal() and answer == answer_of(int(answer)) else None
