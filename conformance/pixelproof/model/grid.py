"""Resizing by design."""

import math
from dataclasses import KW_ONLY, dataclass, replace

from pixelproof.model.scenario import Size
from pixelproof.model.versions import within


@dataclass(frozen=True)
class Grid:
    """A resize after which sides are multiples of `step`, and the area is within bounds."""

    step: int
    min_pixels: int
    max_pixels: int
    _: KW_ONLY
    by: str = ""  # what does the resizing, where that differs between the forms of one surface
    by_versions: str = ""  # the releases in which it differs
    wanted: Size | None = None  # a size that the caller asked for

    def in_release(self, version: str) -> "Grid":
        by = self.by if within(version, self.by_versions) else ""
        return replace(self, by=by, by_versions="")

    def leaves(self, size: Size) -> bool:
        """Whether an image of this size has to come back untouched."""
        return self.wanted in (None, size) and self._fits(size)

    def permits(self, size: Size, result: Size) -> bool:
        """Whether `result` lies within one step of `size`, scaled as far as the bounds demand."""
        width, height = self.wanted or size
        if self._fits((width, height)):
            return result == (width, height)
        scales = [1.0] if self._fits(result) else []
        # Rounding to the grid alone can carry the area across a bound.
        if (width + self.step) * (height + self.step) > self.max_pixels:
            scales.append(math.sqrt(self.max_pixels / (width * height)))
        if (width - self.step / 2) * (height - self.step / 2) < self.min_pixels:
            scales.append(math.sqrt(self.min_pixels / (width * height)))
        return all(side % self.step == 0 for side in result) and any(
            max(abs(result[0] - width * scale), abs(result[1] - height * scale)) <= self.step + 1e-6
            for scale in scales
        )

    def _fits(self, size: Size) -> bool:
        on_grid = size[0] % self.step == size[1] % self.step == 0
        return on_grid and self.min_pixels <= size[0] * size[1] <= self.max_pixels
