"""What a surface declares about clips: which frames it takes, and how it resizes them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from pixelproof.api.errors import check_choice
from pixelproof.api.forms import FAMILIES
from pixelproof.api.resize import Chain, Either, Grid, Resize
from pixelproof.api.scenario import Storage

INSTALL = 'pip install "pixelproof[video]"'  # ends each reason that sets all video files aside
Options = Mapping[str, float]  # of one clip, with the keys of Qwen's content parts


class FrameChoice(NamedTuple):
    """The frames that a surface should take from one clip."""

    places: tuple[float, ...]  # frame numbers; a fraction means the nearest frame
    rate: float  # of these frames, per second of the clip
    repeats: int = 0  # how often the last one comes again

    @property
    def due(self) -> list[tuple[int, ...]]:
        """For each frame that comes back, the numbers that it may have: two at an exact half."""
        nearest = [
            (round(place), round(place - 1e-3), round(place + 1e-3)) for place in self.places
        ]
        return [tuple(dict.fromkeys(numbers)) for numbers in nearest + nearest[-1:] * self.repeats]


class Sampling:
    """A declared choice of frames."""

    def sample(self, count: int, rate: float, options: Options) -> FrameChoice | None:
        """Choose among `count` frames at `rate` a second. Return None if they are too few."""
        raise NotImplementedError


@dataclass(frozen=True)
class EveryFrame(Sampling):
    """All frames, and the last one again until their number is a `multiple`."""

    multiple: int = 1

    def sample(self, count: int, rate: float, options: Options) -> FrameChoice | None:
        return FrameChoice(tuple(range(count)), rate, repeats=-count % self.multiple)


@dataclass(frozen=True)
class FixedCount(Sampling):
    """So many frames, evenly spread from the first to the last. A short clip repeats some."""

    frames: int

    def sample(self, count: int, rate: float, options: Options) -> FrameChoice | None:
        places = tuple(at * (count - 1) / (self.frames - 1) for at in range(self.frames))
        return FrameChoice(places, rate * self.frames / count)


@dataclass(frozen=True)
class EvenSpread(Sampling):
    """About `rate` frames for each second, evenly spread from the first frame to the last.

    A clip's options may set the number (`nframes`), the rate (`fps`), the bounds (`min_frames`,
    `max_frames`) and the section (`video_start`, `video_end`).
    """

    rate: float
    least: int
    most: int
    multiple: int = 1

    def sample(self, count: int, rate: float, options: Options) -> FrameChoice | None:
        first = math.ceil(max(options.get("video_start", 0), 0) * rate)
        last = min(math.floor(options.get("video_end", count / rate) * rate), count - 1)
        available = last - first + 1
        taken = self._number_to_take(available, rate, options)
        if not self.multiple <= taken <= available:
            return None
        stride = (last - first) / max(taken - 1, 1)
        return FrameChoice(
            tuple(first + at * stride for at in range(taken)), rate * taken / available
        )

    def _number_to_take(self, available: int, rate: float, options: Options) -> int:
        step = self.multiple
        if "nframes" in options:
            return round(options["nframes"] / step) * step
        wanted = available / rate * options.get("fps", self.rate)
        least = math.ceil(options.get("min_frames", self.least) / step) * step
        return (
            int(min(max(wanted, least), options.get("max_frames", self.most), available) // step)
            * step
        )


@dataclass(frozen=True)
class FrameGrid:
    """Qwen's resize of a clip: to the grid of its images, within bounds that are a frame's own."""

    images: Grid  # each frame of a list may first be loaded as an image
    min_pixels: int
    max_pixels: int
    total_pixels: float  # of all the pairs of frames together

    def resize(self, frames: int, options: Options, *, is_list: bool) -> Resize:
        least = int(options.get("min_pixels", self.min_pixels))
        share = options.get("total_pixels", self.total_pixels) / frames * 2
        ceiling = max(min(self.max_pixels, share), least * 1.05)
        most = int(min(options.get("max_pixels", ceiling), ceiling))
        grid = replace(self.images, min_pixels=least, max_pixels=most)
        if "resized_width" in options and "resized_height" in options:
            wanted = int(options["resized_width"]), int(options["resized_height"])
            grid = replace(self.images, wanted=wanted)
        if not is_list:
            return grid
        as_image = replace(
            self.images,
            min_pixels=int(options.get("min_pixels", self.images.min_pixels)),
            max_pixels=int(options.get("max_pixels", self.images.max_pixels)),
            wanted=grid.wanted,
        )
        return Either(Chain(as_image, grid), grid)


@dataclass(frozen=True, kw_only=True)
class Video:
    """The clips that a surface takes."""

    storages: tuple[str, ...]  # the plainest first
    frame_forms: tuple[str, ...] = ()  # the families of form of a list's frames
    file_forms: tuple[str, ...] = ("path",)
    lists: Sampling = field(default_factory=EveryFrame)
    files: Sampling = field(default_factory=EveryFrame)
    grid: FrameGrid | None = None  # with one, it also takes a clip's options
    stretches: bool = False  # whether clips are stretched to the largest sides in their batch
    lossy: bool = False  # whether the surface itself puts the frames through a lossy codec
    images: bool = True  # whether the surface takes images too
    # Runs in the worker, and says what keeps the framework from decoding files: "" if nothing.
    decoder: Callable[[], str] | None = None

    def __post_init__(self) -> None:
        for storage in self.storages:
            check_choice("a storage of clips", storage, get_args(Storage)[1:])
        for family in (*self.frame_forms, *self.file_forms):
            check_choice("a form of clips", family, FAMILIES)

    def forms_of(self, storage: str) -> tuple[str, ...]:
        return self.frame_forms if storage == "frames" else self.file_forms

    def sample(
        self, count: int, rate: float, options: Options, *, is_list: bool
    ) -> FrameChoice | None:
        return (self.lists if is_list else self.files).sample(count, rate, options)

    def resize(self, sample: FrameChoice, options: Options, *, is_list: bool) -> Resize | None:
        return self.grid.resize(len(sample.due), options, is_list=is_list) if self.grid else None
