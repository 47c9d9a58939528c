"""InternVL: an image becomes square tiles, followed by a thumbnail if there are several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from pixelproof.api.resize import Tiling
from pixelproof.api.scenario import Size
from pixelproof.api.tensors import Features
from pixelproof.processors.chat import chat_template, tokenizer_files
from pixelproof.processors.processor import NORMALISING, Inverted, Processor, planes


@dataclass(frozen=True)
class InternVl(Processor):
    side: int = 448
    most_tiles: int = 4
    tile_tokens: int = 256

    @property
    def resize(self) -> Tiling:
        return Tiling(self.side, self.most_tiles)

    def count_tokens(self, size: Size) -> int:
        return self._count_tiles(size) * self.tile_tokens

    def files(self) -> dict[str, Any]:
        named = {"processor_class": "InternVLProcessor"}
        images = {
            "image_processor_type": "GotOcr2ImageProcessor",
            "size": {"height": self.side, "width": self.side},
            "crop_to_patches": True,
            "max_patches": self.most_tiles,
        }
        videos = {"video_processor_type": "InternVLVideoProcessor"}
        return {
            **tokenizer_files(
                start_image_token="<|vision_start|>",
                end_image_token="<|vision_end|>",
                context_image_token="<|image_pad|>",
                video_token="<|video_pad|>",
            ),
            "chat_template.jinja": chat_template("<|image_pad|>"),
            "processor_config.json": named | {"image_seq_length": self.tile_tokens},
            "preprocessor_config.json": named | images | NORMALISING,
            "video_preprocessor_config.json": named | videos,
        }

    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        """Join the tiles. The tensors do not say how they lie, so that follows from `sizes`."""
        tiles, pictures, features, start = planes(inputs["pixel_values"]), [], [], 0
        for size in sizes:
            across, down = self._shape(size)
            count = self._count_tiles(size)
            own, start = tiles[start : start + count], start + count
            if len(own) == count:
                lines = [
                    np.hstack(own[line * across : (line + 1) * across]) for line in range(down)
                ]
                pictures.append(np.vstack(lines))
                thumbnail = tuple(own[across * down :])
                features.append(Features(self.count_tokens(size), copies=thumbnail))
        return Inverted(pictures, features, stray_patches=len(tiles) - start)

    def _shape(self, size: Size) -> Size:
        width, height = self.resize.likeliest(size)
        return width // self.side, height // self.side

    def _count_tiles(self, size: Size) -> int:
        tiles = prod(self._shape(size))
        return tiles if tiles == 1 else tiles + 1


INTERNVL = InternVl()
