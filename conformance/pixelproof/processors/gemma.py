"""Gemma 3: every image becomes one square, with a fixed number of tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pixelproof.model.resize import Square
from pixelproof.model.scenario import Size
from pixelproof.model.tensors import Features
from pixelproof.processors.base import NORMALISING, Inverted, Processor, planes
from pixelproof.processors.chat import chat_template, tokenizer_files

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


GEMMA3 = Gemma()
