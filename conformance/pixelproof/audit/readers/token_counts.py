"""Count a prompt's tokens: by arithmetic while that agrees with the processor, which is slow."""

from collections.abc import Mapping, Sequence
from math import inf, prod
from typing import Any, NamedTuple

from pixelproof.api.scenario import Size

_NEAR = 1.25  # an image whose area is within this factor of a measured one is not measured


class Media(NamedTuple):
    """What a row's images and clips add to its text."""

    tokens: int  # beyond the one placeholder that each has in the text
    areas: Sequence[int] = ()  # of the images as the model gets them, if it has a grid


def areas_in(inputs: Mapping[str, Any], processor: Any) -> list[int]:
    """Return the pixels of each image in a processor's output."""
    grids = inputs["image_grid_thw"].tolist() if "image_grid_thw" in inputs else []
    return [prod(grid) * processor.image_processor.patch_size**2 for grid in grids]


class TokenCounter:
    def __init__(self, processor: Any, options: Mapping[str, Any]) -> None:
        self._processor, self._options = processor, dict(options)
        sizer = processor.image_processor
        self._agrees = hasattr(sizer, "get_number_of_image_patches") and hasattr(
            sizer, "merge_size"
        )
        self._least, self._most = inf, 0.0  # the areas at which the arithmetic was checked
        self._measured: dict[tuple[Size, ...], Media] = {}

    def media(self, text: str, ids: list[int], images: list[Any], clips: list[Any]) -> Media:
        """Count the media of a prompt, whose text alone has these ids."""
        placeholders = ids.count(getattr(self._processor, "image_token_id", -1))
        if clips or (self._agrees and placeholders != len(images)):  # the processor may raise
            return self._measure(text, ids, images, clips)
        sizes = tuple(image.size for image in images)
        areas = list(map(prod, sizes))
        if self._agrees and self._least <= min(areas) and max(areas) <= self._most:
            return self._compute(sizes)
        if sizes not in self._measured:
            self._measured[sizes] = self._measure(text, ids, images, clips)
            self._agrees = self._agrees and self._measured[sizes] == self._compute(sizes)
            self._least = min(self._least, min(areas) / _NEAR)
            self._most = max(self._most, max(areas) * _NEAR)
        return self._measured[sizes]

    def _compute(self, sizes: Sequence[Size]) -> Media:
        sizer, options = self._processor.image_processor, self._options
        patches = [sizer.get_number_of_image_patches(high, wide, options) for wide, high in sizes]
        areas = [patch * sizer.patch_size**2 for patch in patches]
        return Media(sum(patches) // sizer.merge_size**2 - len(sizes), areas)

    def _measure(self, text: str, ids: list[int], images: list[Any], clips: list[Any]) -> Media:
        options = {"images": images or None, "return_tensors": "pt", **self._options}
        if clips:
            frames, metadata = map(list, zip(*clips, strict=True))
            options |= {"videos": frames, "video_metadata": metadata, "do_sample_frames": False}
        inputs = self._processor(text=[text], **options)
        return Media(len(inputs["input_ids"][0]) - len(ids), areas_in(inputs, self._processor))
