"""Qwen2-VL to Qwen3.5: a grid of patches that follows the image's size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np

from pixelproof.api.observation import Pixels
from pixelproof.api.resize import Grid
from pixelproof.api.scenario import Size
from pixelproof.api.surface import Limit
from pixelproof.api.tensors import Features, ReturnedClip
from pixelproof.processors.chat import (
    FRAMED_IMAGE,
    IMAGE_PAD,
    PAD,
    TURN_END,
    VIDEO_PAD,
    VISION_END,
    VISION_START,
    chat_template,
    tokenizer_files,
)
from pixelproof.processors.clip_tensors import InvertedClip
from pixelproof.processors.processor import NORMALISING, Inverted, Processor, levels

MERGE = 2  # patches along each side of one token
FRAMES = 2  # in a patch; an image is repeated to fill them
TICKS_PER_SECOND = 2  # of Qwen2.5-VL's temporal positions
_MODELS = {
    "qwen2_vl": "Qwen2VL",
    "qwen2_5_vl": "Qwen2_5_VL",
    "qwen3_vl": "Qwen3VL",
    "qwen3_5": "Qwen3_5",
}
# Qwen3-VL's published bounds for a clip, which count the pixels of all its frames.
_CLIP_BOUNDS = {"shortest_edge": 4096, "longest_edge": 25_165_824}


@dataclass(frozen=True)
class Qwen(Processor):
    model_type: str  # as in Transformers
    patch: int
    min_pixels: int
    max_pixels: int
    default_system: str = ""

    @property
    def resize(self) -> Grid:
        return Grid(MERGE * self.patch, self.min_pixels, self.max_pixels, resample="bicubic")

    def count_tokens(self, size: Size) -> int:
        return prod(self.resize.rounded(size)) // self.resize.step**2

    def with_max_pixels(self, most: int) -> "Qwen":
        return replace(self, max_pixels=most)

    def files(self) -> dict[str, Any]:
        is_third = self.model_type.startswith("qwen3")  # Qwen3.5 has the processor of Qwen3-VL
        family = "Qwen3VL" if is_third else _MODELS[self.model_type]
        text_only = ("system", "assistant") if self.model_type == "qwen3_vl" else ()
        is_strict = self.model_type == "qwen3_5"
        shared = {
            "processor_class": f"{family}Processor",
            "patch_size": self.patch,
            "merge_size": MERGE,
            "temporal_patch_size": FRAMES,
            "size": {"shortest_edge": self.min_pixels, "longest_edge": self.max_pixels},
            **NORMALISING,
        }
        vision = {"patch_size": self.patch, "spatial_merge_size": MERGE}
        config = {
            "model_type": self.model_type,
            "architectures": [f"{_MODELS[self.model_type]}ForConditionalGeneration"],
            "bos_token_id": PAD,
            "eos_token_id": TURN_END,
            "vision_start_token_id": VISION_START,
            "vision_end_token_id": VISION_END,
            "image_token_id": IMAGE_PAD,
            "video_token_id": VIDEO_PAD,
            "vision_config": vision
            if is_third
            else vision | {"tokens_per_second": TICKS_PER_SECOND},
        }
        # Older releases of Transformers read the bounds under these names.
        bounds = {"min_pixels": self.min_pixels, "max_pixels": self.max_pixels}
        videos = "Qwen3VLVideoProcessor" if is_third else "Qwen2VLVideoProcessor"
        return {
            **tokenizer_files(),
            "chat_template.jinja": chat_template(
                FRAMED_IMAGE, self.default_system, text_only=text_only, is_strict=is_strict
            ),
            "config.json": config,
            "preprocessor_config.json": {
                "image_processor_type": "Qwen2VLImageProcessor",
                **shared,
                **bounds,
            },
            "video_preprocessor_config.json": {
                "video_processor_type": videos,
                **shared,
                **({"size": _CLIP_BOUNDS} if is_third else {}),
            },
        }

    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        patches, grids = levels(inputs["pixel_values"]), inputs.get("image_grid_thw")
        pictures, features, start = [], [], 0
        for count, high, wide in [] if grids is None else grids.tolist():
            own, start = patches[start : start + count * high * wide], start + count * high * wide
            if len(own) == count * high * wide:
                first, *others = self._frames(own, high // MERGE, wide // MERGE)
                copies = tuple(frame for frame in others if not np.array_equal(frame, first))
                pictures.append(first)
                grid = count, high // MERGE, wide // MERGE
                features.append(Features(prod(grid), grid, copies))
        return Inverted(pictures, features, stray_patches=len(patches) - start)

    def invert_clips(self, inputs: Mapping[str, Any]) -> tuple[list[InvertedClip], int]:
        if inputs.get("pixel_values_videos") is None:
            return [], 0
        patches, grids = levels(inputs["pixel_values_videos"]), inputs.get("video_grid_thw")
        given = inputs.get("second_per_grid_ts")
        seconds = [] if given is None else np.ravel(given).tolist()  # of each clip's steps
        is_stamped, clips, start = self.model_type.startswith("qwen3"), [], 0
        for at, (steps, high, wide) in enumerate([] if grids is None else grids.tolist()):
            own, start = patches[start : start + steps * high * wide], start + steps * high * wide
            if len(own) != steps * high * wide:
                continue
            clip = ReturnedClip(
                list(self._frames(own, high // MERGE, wide // MERGE)),
                rate=_rate(seconds[at]) if at < len(seconds) else None,
                frames_per_step=FRAMES,
                ticks_per_second=TICKS_PER_SECOND,
            )
            grid = 1 if is_stamped else steps, high // MERGE, wide // MERGE
            features = [Features(prod(grid), grid)] * (steps if is_stamped else 1)
            clips.append(InvertedClip(clip, features, is_stamped))
        return clips, len(patches) - start

    def _frames(self, patches: Pixels, high: int, wide: int) -> Pixels:
        """Put patches together. They are listed token by token, each as colour, frame, y and x."""
        blocks = patches.reshape(-1, high, wide, MERGE, MERGE, 3, FRAMES, self.patch, self.patch)
        ordered = blocks.transpose(0, 6, 1, 3, 7, 2, 4, 8, 5)
        return ordered.reshape(-1, high * self.resize.step, wide * self.resize.step, 3)


def _rate(seconds_of_step: float) -> float:
    return FRAMES / seconds_of_step if seconds_of_step else inf


# The bounds are those that the models are published with.
QWEN2_5_VL = Qwen(
    "qwen2_5_vl",
    patch=14,
    min_pixels=3136,
    max_pixels=12_845_056,
    default_system="You are a helpful assistant.",
)
QWEN2_VL = replace(QWEN2_5_VL, model_type="qwen2_vl")
QWEN3_VL = Qwen("qwen3_vl", patch=16, min_pixels=65_536, max_pixels=16_777_216)
# For whole jobs: at its least area of 256 x 256, images would take most of their time.
SMALL_QWEN3_VL = Qwen("qwen3_vl", patch=16, min_pixels=4096, max_pixels=16_777_216)
SMALL_QWEN3_5 = replace(SMALL_QWEN3_VL, model_type="qwen3_5")
QWEN_ASPECT = Limit("aspect-over-200", "Qwen takes no aspect ratio over 200")
