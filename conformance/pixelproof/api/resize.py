"""Resizing by design: the ways in which a loader or a processor may change an image's size."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple, get_args

from pixelproof.api.errors import check_choice
from pixelproof.api.scenario import Size

Resampler = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]


class Resizing(NamedTuple):
    """One call of Pillow's `resize`, and perhaps a crop to the middle of its result.

    A crop that is larger than the image pads it with mid-grey, the mean colour of our processors.
    """

    size: Size
    resample: Resampler = "bicubic"
    crop: Size | None = None
    jpeg: int = 0  # the quality at which the result is compressed, if it is

    def leaves(self, size: Size) -> bool:
        return self.size == self.result == size and not self.jpeg

    @property
    def result(self) -> Size:
        return self.crop or self.size


Route = tuple[Resizing, ...]


class Resize:
    """A declared resize. A subclass lists the routes by which an image may arrive."""

    def routes(self, size: Size) -> list[Route]:
        """List the permitted routes from `size`, the likeliest first."""
        raise NotImplementedError

    def routes_to(self, size: Size, result: Size) -> list[Route]:
        return [route for route in self.routes(size) if route[-1].result == result]

    def permits(self, size: Size, result: Size) -> bool:
        return bool(self.routes_to(size, result))

    def leaves(self, size: Size) -> bool:
        """Whether an image of this size has to come back untouched."""
        return all(step.leaves(size) for route in self.routes(size) for step in route)

    def likeliest(self, size: Size) -> Size:
        return self.routes(size)[0][-1].result


@dataclass(frozen=True)
class Grid(Resize):
    """A resize after which sides are multiples of `step`, and the area is within bounds."""

    step: int
    min_pixels: int
    max_pixels: int
    _: KW_ONLY
    by: str = ""  # what does the resizing, where that differs between the forms of one surface
    by_versions: str = ""  # the releases in which it differs
    wanted: Size | None = None  # a size that the caller asked for
    resample: Resampler | None = None  # if it is not declared, bicubic or Lanczos
    holds: Callable[[], bool] | None = None  # detects `by` when the version number is not enough
    least_steps: int = 0  # the fewest steps that a side is rounded to, before the area is tested

    def __post_init__(self) -> None:
        if self.resample is not None:
            check_choice("resample", self.resample, get_args(Resampler))

    def routes(self, size: Size) -> list[Route]:
        filters: list[Resampler] = [self.resample] if self.resample else ["bicubic", "lanczos"]
        sizes = grid_sizes(self, self.wanted or size)
        return [(Resizing(size, resample),) for size in sizes for resample in filters]

    def fits(self, size: Size) -> bool:
        on_grid = size[0] % self.step == size[1] % self.step == 0
        return on_grid and self.min_pixels <= prod(size) <= self.max_pixels

    def rounded(self, size: Size) -> Size:
        """Round as Qwen does: to the nearest step, or inwards if that area is out of bounds."""
        steps = [max(round(side / self.step), self.least_steps) for side in size]
        area = prod(steps) * self.step**2
        if area > self.max_pixels:
            scale = math.sqrt(prod(size) / self.max_pixels)
            steps = [math.floor(side / scale / self.step) for side in size]
        elif area < self.min_pixels:
            scale = math.sqrt(self.min_pixels / prod(size))
            steps = [math.ceil(side * scale / self.step) for side in size]
        return max(steps[0], 1) * self.step, max(steps[1], 1) * self.step


@lru_cache(maxsize=1024)
def grid_sizes(grid: Grid, size: Size) -> list[Size]:
    """List the sizes within one step of `size`, once it is scaled as far as the bounds demand."""
    if grid.fits(size):
        return [size]
    width, height = size
    near = [candidate for candidate in sizes_near(width, height, grid.step) if grid.fits(candidate)]
    scales = []
    # Rounding to the grid alone can carry the area across a bound.
    if (width + grid.step) * (height + grid.step) > grid.max_pixels:
        scales.append(math.sqrt(grid.max_pixels / prod(size)))
    if (width - grid.step / 2) * (height - grid.step / 2) < grid.min_pixels:
        scales.append(math.sqrt(grid.min_pixels / prod(size)))
    scaled = [
        candidate
        for scale in scales
        for candidate in sizes_near(width * scale, height * scale, grid.step)
    ]
    # A side cannot go below one step, so a strip may have to stay too large.
    is_strip = bool(scales) and min(size) * min(scales) < grid.step
    strips = [candidate for candidate in scaled if is_strip and prod(candidate) > grid.max_pixels]
    # Bounds so tight that no size near the image's shape meets them leave only Qwen's own answer.
    sizes = dict.fromkeys([*near, *filter(grid.fits, scaled), *strips] or [grid.rounded(size)])
    return sorted(sizes, key=lambda candidate: math.dist(candidate, grid.rounded(size)))


def sizes_near(width: float, height: float, step: int) -> list[Size]:
    def sides(length: float) -> list[int]:
        around = range(round(length / step) - 1, round(length / step) + 2)
        return [n * step for n in around if n > 0 and abs(n * step - length) <= step + 1e-6]

    return [(wide, high) for wide in sides(width) for high in sides(height)]


@dataclass(frozen=True)
class Unchanged(Resize):
    """Every image keeps its size."""

    def routes(self, size: Size) -> list[Route]:
        return [(Resizing(size),)]


@dataclass(frozen=True)
class Square(Resize):
    """Every image is stretched to one square, or if `crop` cut to it around its middle."""

    side: int
    resample: Resampler = "bicubic"
    crop: bool = False

    def routes(self, size: Size) -> list[Route]:
        square = self.side, self.side
        if not self.crop:
            return [(Resizing(square, self.resample),)]
        width, height = (self.side * side // min(size) for side in size)
        return [(Resizing((width, height), self.resample, crop=square),)]


@dataclass(frozen=True)
class Fit(Resize):
    """Every image is resized to `rule(size)`, and perhaps padded around its middle."""

    rule: Callable[[Size], Size]
    resample: Resampler = "bicubic"
    pad_to: Size | None = None

    def routes(self, size: Size) -> list[Route]:
        return [(Resizing(self.rule(size), self.resample, crop=self.pad_to),)]


@dataclass(frozen=True)
class Jpeg(Resize):
    """Every image keeps its size, and is compressed."""

    quality: int

    def routes(self, size: Size) -> list[Route]:
        return [(Resizing(size, jpeg=self.quality),)]


@dataclass(frozen=True)
class Stretch(Resize):
    """Every frame is stretched to the size of its shard, and may be `then` to that of the batch."""

    size: Size
    then: Size

    def routes(self, size: Size) -> list[Route]:
        first, second = Resizing(self.size, "bilinear"), Resizing(self.then, "bilinear")
        return [(first,), (first, second)]


@dataclass(frozen=True)
class Tiling(Resize):
    """An image is stretched over at most `most` square tiles, in the shape nearest to its own."""

    side: int
    most: int

    def routes(self, size: Size) -> list[Route]:
        counts = range(1, self.most + 1)
        shapes = sorted(((a, b) for a in counts for b in counts if a * b <= self.most), key=prod)
        nearest = min(abs(size[0] / size[1] - a / b) for a, b in shapes)
        first, *larger = (s for s in shapes if abs(size[0] / size[1] - s[0] / s[1]) == nearest)
        # Of shapes that are as near, a larger one wins if the image fills over half of it.
        filled = [shape for shape in larger if 2 * prod(size) > prod(shape) * self.side**2]
        across, down = filled[-1] if filled else first
        return [(Resizing((across * self.side, down * self.side)),)]


@dataclass(frozen=True)
class Chain(Resize):
    """A loader's resize, and then a processor's."""

    first: Resize
    second: Resize

    def routes(self, size: Size) -> list[Route]:
        return [
            one + two
            for one in self.first.routes(size)
            for two in self.second.routes(one[-1].result)
        ]


@dataclass(frozen=True)
class Either(Resize):
    """One resize or another."""

    first: Resize
    second: Resize

    def routes(self, size: Size) -> list[Route]:
        return self.first.routes(size) + self.second.routes(size)
