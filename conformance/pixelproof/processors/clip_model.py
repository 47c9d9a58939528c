"""CLIP: one embedding for each image, with no grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pixelproof.api.resize import Resize, Square, Unchanged
from pixelproof.api.scenario import Size
from pixelproof.api.tensors import Features
from pixelproof.processors.chat import byte_vocabulary
from pixelproof.processors.processor import NORMALISING, Inverted, Processor, planes


@dataclass(frozen=True)
class ClipModel(Processor):
    """It crops the middle square of each image. Without a `side` it leaves each as it is."""

    side: int | None = 224

    @property
    def resize(self) -> Resize:
        return Square(self.side, crop=True) if self.side else Unchanged()

    def count_tokens(self, size: Size) -> int:
        return 1

    def files(self) -> dict[str, Any]:
        words = [*byte_vocabulary(), *(f"{letter}</w>" for letter in byte_vocabulary())]
        words += ["<|startoftext|>", "<|endoftext|>"]
        images = {
            "processor_class": "CLIPProcessor",
            "image_processor_type": "CLIPImageProcessor",
            "do_resize": bool(self.side),
            "do_center_crop": bool(self.side),
            "size": self.side or 224,
            "crop_size": self.side or 224,
        }
        return {
            "vocab.json": {word: number for number, word in enumerate(words)},
            "merges.txt": "#version: 0.2\n",
            "tokenizer_config.json": {"tokenizer_class": "CLIPTokenizer"},
            "preprocessor_config.json": images | NORMALISING,
        }

    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        pictures = planes(inputs["pixel_values"])
        return Inverted(pictures, [Features(1)] * len(pictures))


CLIP = ClipModel()
UNRESIZED_CLIP = ClipModel(side=None)  # so that every pixel can be checked
