"""Gemma 3, which makes one square of every image, and Gemma 4, which keeps its shape."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelproof.api.resize import Fit, Square
from pixelproof.api.scenario import Size
from pixelproof.api.tensors import Features
from pixelproof.processors.chat import chat_template, tokenizer_files
from pixelproof.processors.processor import NORMALISING, Inverted, Processor, planes

# Gemma's own token. Transformers 4 uses it as a regular expression, so it cannot contain a `|`.
START_OF_IMAGE = "<start_of_image>"


@dataclass(frozen=True)
class Gemma(Processor):
    side: int = 896
    image_tokens: int = 256
    around_image = "\n\n"

    @property
    def resize(self) -> Square:
        return Square(self.side, "bilinear")

    def count_tokens(self, size: Size) -> int:
        return self.image_tokens

    def files(self) -> dict[str, Any]:
        named = {"processor_class": "Gemma3Processor"}
        images = {
            "image_processor_type": "Gemma3ImageProcessor",
            "size": {"height": self.side, "width": self.side},
            "do_convert_rgb": True,
        }
        return {
            **tokenizer_files(
                vision_start=START_OF_IMAGE,
                boi_token=START_OF_IMAGE,
                eoi_token="<|vision_end|>",
                image_token="<|image_pad|>",
            ),
            "chat_template.jinja": chat_template(START_OF_IMAGE),
            "processor_config.json": named | {"image_seq_length": self.image_tokens},
            "preprocessor_config.json": named | images | NORMALISING,
        }

    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        pictures = planes(inputs["pixel_values"])
        return Inverted(pictures, [Features(self.image_tokens)] * len(pictures))


@dataclass(frozen=True)
class Gemma4(Processor):
    """It scales each image to the most tokens that fit a budget, in the image's own shape."""

    most_tokens: int = 70  # the smallest budget that it takes
    patch: int = 16
    pool: int = 3  # patches along each side of one token

    @property
    def resize(self) -> Fit:
        return Fit(self._size_for)

    def count_tokens(self, size: Size) -> int:
        return math.prod(self._size_for(size)) // (self.patch * self.pool) ** 2

    def files(self) -> dict[str, Any]:
        named = {"processor_class": "Gemma4Processor"}
        parts = {
            "image_processor": {
                "image_processor_type": "Gemma4ImageProcessor",
                "max_soft_tokens": self.most_tokens,
            },
            "video_processor": {"video_processor_type": "Gemma4VideoProcessor"},
            "feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
        }
        return {
            **tokenizer_files(
                boi_token="<|vision_start|>",
                eoi_token="<|vision_end|>",
                image_token="<|image_pad|>",
            ),
            "chat_template.jinja": chat_template("<|image_pad|>"),
            "config.json": {
                "model_type": "gemma4",
                "architectures": ["Gemma4ForConditionalGeneration"],
            },
            "processor_config.json": named | parts,
        }

    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        """Put each patch where its position says. The patches that pad have the position -1."""
        every = np.rint(np.asarray(inputs["pixel_values"]) * 255).clip(0, 255).astype(np.uint8)
        pictures, features = [], []
        for patches, places in zip(every, np.asarray(inputs["image_position_ids"]), strict=True):
            is_real = places[:, 0] >= 0
            across, down = places[is_real].T
            cells = np.zeros((down.max() + 1, across.max() + 1, patches.shape[1]), np.uint8)
            cells[down, across] = patches[is_real]
            blocks = cells.reshape(*cells.shape[:2], self.patch, self.patch, 3).swapaxes(1, 2)
            pictures.append(blocks.reshape(len(cells) * self.patch, -1, 3))
            features.append(Features(int(is_real.sum()) // self.pool**2))
        return Inverted(pictures, features)

    def _size_for(self, size: Size) -> Size:
        step = self.patch * self.pool
        scale = math.sqrt(self.most_tokens * step**2 / math.prod(size))
        across, down = (math.floor(scale * side / step) for side in size)
        if not (across and down):  # a strip is one token thick
            length = min(max(size) // min(size), self.most_tokens)
            across, down = (length, 1) if across else (1, length)
        return across * step, down * step


GEMMA3, GEMMA4 = Gemma(), Gemma4()
