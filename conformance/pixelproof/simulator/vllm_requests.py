"""What vLLM makes of one request: it checks the settings, and pairs media with placeholders."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.api.tensors import Request
from pixelproof.processors.chat import IMAGE_PAD, TURN_END, VIDEO_PAD, turns_in
from pixelproof.processors.clip_tensors import fetched_clip
from pixelproof.processors.qwen import FRAMES
from pixelproof.simulator.answers import SCRIPT

_PLACEHOLDERS = {"image": IMAGE_PAD, "video": VIDEO_PAD}


@dataclass(kw_only=True)
class SamplingParams:
    """The public settings of vLLM 0.24. Like it, this refuses any other."""

    n: int = 1
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    max_tokens: int | None = 16
    min_tokens: int = 0
    logprobs: int | None = None
    prompt_logprobs: int | None = None
    ignore_eos: bool = False
    seed: int | None = None
    stop: Any = None
    stop_token_ids: Any = None
    bad_words: Any = None
    allowed_token_ids: Any = None
    logit_bias: Any = None
    logprob_token_ids: Any = None
    flat_logprobs: bool = False
    detokenize: bool = True
    skip_special_tokens: bool = True
    spaces_between_special_tokens: bool = True
    include_stop_str_in_output: bool = False
    skip_reading_prefix_cache: bool | None = None
    thinking_token_budget: int | None = None
    output_kind: Any = None
    structured_outputs: Any = None
    extra_args: Any = None

    def __post_init__(self) -> None:
        is_in_range = {
            "n": self.n >= 1,
            "temperature": 0 <= self.temperature <= 2,
            "top_p": 0 < self.top_p <= 1,
            "top_k": isinstance(self.top_k, int) and self.top_k >= -1,
            "min_p": 0 <= self.min_p <= 1,
            "repetition_penalty": self.repetition_penalty > 0,
            "max_tokens": self.max_tokens is None or self.max_tokens >= 1,
            "logprobs": self.logprobs is None or self.logprobs >= -1,
        }
        for name, is_valid in is_in_range.items():
            if not is_valid:
                raise ValueError(f"vLLM refuses {name}={getattr(self, name)!r}")


def request_of(ids: Sequence[int], media: Mapping[str, Any], options: Mapping[str, Any]) -> Request:
    """Read a prompt that should have one placeholder for each image and clip."""
    if unknown := sorted(set(media) - set(_PLACEHOLDERS)):
        raise ValueError(f"Unsupported modality: {unknown[0]}")
    items = {kind: as_list(media.get(kind)) for kind in _PLACEHOLDERS}
    for image in items["image"]:
        if not (isinstance(image, Image.Image) or hasattr(image, "shape")):
            raise TypeError(f"vLLM takes no {type(image).__name__} as an image")
    stray = sum(max(count, 0) for count in _surplus(ids, items).values())
    clips = tuple(map(fetched_clip, items["video"]))
    return Request(turns_in(ids), tuple(items["image"]), clips, dict(options), stray)


def check_placeholders(ids: Sequence[int], media: Mapping[str, Any]) -> None:
    """vLLM raises if one is missing, and leaves any further one in the text, without pixels."""
    for kind, count in _surplus(ids, media).items():
        if count < 0:
            raise RuntimeError(f"the prompt lacks {-count} placeholders for its {kind} items")


def _surplus(ids: Sequence[int], media: Mapping[str, Any]) -> dict[str, int]:
    return {
        kind: list(ids).count(placeholder) - len(as_list(media.get(kind)))
        for kind, placeholder in _PLACEHOLDERS.items()
    }


def expanded(ids: Sequence[int], request: Request) -> list[int]:
    """Give each image and clip a placeholder for each of its features, as vLLM's processor does."""
    processor = SCRIPT.processor

    def count(pixels: Any) -> int:
        return processor.count_tokens(pixels.shape[1::-1])

    clips = (np.asarray(clip.frames) for clip in request.clips)
    counts = {
        IMAGE_PAD: map(count, processor.as_served(request)),
        VIDEO_PAD: (count(frames[0]) * math.ceil(len(frames) / FRAMES) for frames in clips),
    }
    return [token for token in ids for _ in range(next(counts[token], 1) if token in counts else 1)]


def as_list(items: Any) -> list[Any]:
    return [] if items is None else list(items) if isinstance(items, list) else [items]


def answer_ids(request: Request) -> list[int]:
    return [*SCRIPT.answer(request).encode(), TURN_END]
