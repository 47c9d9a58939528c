"""What should come back, found by Pillow alone."""

import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pixelproof.api.observation import Pixels
from pixelproof.api.resize import Chain, Resize
from pixelproof.api.scenario import MARK, Training
from pixelproof.api.tensors import Needs, Turn
from pixelproof.api.trainer import Check, Trainer
from pixelproof.api.video import FrameChoice

Policy = tuple[tuple[str, str], ...]  # such as (("alpha", "on white"), ("exif", "ignored"))
Colour = tuple[int, ...]
Readings = Mapping[Policy, Pixels]


@dataclass(frozen=True)
class TrueImage:
    """One image of a row. A missing or corrupt one has no readings."""

    reference: str
    readings: Readings
    traits: frozenset[str]
    resize: Resize | None
    decoys: Callable[[], Mapping[str, Readings]] = dict  # by description; read only on a mismatch
    marker: str = ""  # how to recognise this image in the framework's output
    name: str = ""  # of the file, as it is on disk
    origin: tuple[int, int] = (0, 0)  # the row that brought it, and its position there

    @cached_property
    def colours(self) -> list[Colour]:
        return list(map(mean_colour, self.readings.values()))


@dataclass(frozen=True)
class TrueClip:
    """One clip of a row. A missing or corrupt one has no frames."""

    reference: str
    frames: Mapping[int, TrueImage]  # by number: at least those that the sample may take
    sample: FrameChoice
    rate: float  # of the clip's own frames, per second
    traits: frozenset[str] = frozenset()
    marker: str = ""  # how to recognise this clip in the framework's output
    lossy: bool = False  # whether a codec may have moved its levels a little
    rate_error: float = 0.0  # relative: how far the rate that its frames' times give may be off
    # The first frame of a missing or corrupt clip. It has no readings, but may have decoys.
    unreadable_frame: TrueImage | None = None


@dataclass(frozen=True)
class TrueRow:
    """One row, as it should come back."""

    text: str
    images: tuple[TrueImage, ...]
    traits: tuple[
        frozenset[str], ...
    ]  # one set for each image and clip, or one for a text-only row
    turns: tuple[Turn, ...] = ()
    reward: float | None = None
    overlong: bool = False
    clips: tuple[TrueClip, ...] = ()
    validation: bool = False
    later_samples: tuple[tuple[TrueImage, ...], ...] = ()  # where tools reply with other images

    @property
    def bad(self) -> bool:
        has_bad_clip = any(not clip.frames for clip in self.clips)
        return has_bad_clip or any(not image.readings for image in self.images)

    @property
    def markers(self) -> list[str]:
        markers = [image.marker for image in self.images] + [clip.marker for clip in self.clips]
        return list(filter(None, markers))

    @property
    def may_be_lost(self) -> bool:
        return self.bad or self.overlong


class Schedule(NamedTuple):
    """What says how often a training job is due to serve each row."""

    training: Training
    trainer: Trainer

    @property
    def waived(self) -> Mapping[Check, str]:
        return self.trainer.waived(self.training)


@dataclass(frozen=True)
class Truth:
    rows: Mapping[int, TrueRow]
    order: list[int]  # the ids that should come back
    ordered: bool = False
    limit: int | None = None  # of a row's tokens
    cuts: bool = False  # whether a longer row may be cut to fit
    processor_resize: Resize | None = None  # all that may lie between the rollout and training
    schedule: Schedule | None = None
    receivers: Mapping[str, Resize] = field(default_factory=dict)
    needs: Needs = field(default_factory=Needs)


def with_replies(row: TrueRow, count: int) -> TrueRow:
    """Return the row as it is once its tool has replied so many times."""
    asked = sum(turn.role != "tool" for turn in row.turns)
    turns = row.turns[: asked + count]
    images = sum(turn.content.count(MARK) for turn in turns)
    return replace(row, turns=turns, images=row.images[:images])


def then_resized(truth: Truth, resize: Resize) -> Truth:
    """Return the truth for one receiver, which resizes each image and frame last."""

    def image(own: TrueImage) -> TrueImage:
        return replace(own, resize=Chain(own.resize, resize) if own.resize else resize)

    def clip(own: TrueClip) -> TrueClip:
        return replace(own, frames={n: image(frame) for n, frame in own.frames.items()})

    rows = {
        n: replace(row, images=tuple(map(image, row.images)), clips=tuple(map(clip, row.clips)))
        for n, row in truth.rows.items()
    }
    return replace(truth, rows=rows, receivers={})


def as_pixels(image: Image.Image) -> Pixels:
    """Return the levels in RGB, unless that would lose alpha or 16 bits."""
    if image.mode in ("RGBA", "LA", "PA"):
        return np.asarray(image.convert("RGBA"))
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.uint16)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def as_rgb(pixels: Pixels) -> Image.Image:
    """Make a viewable image of whatever `as_pixels` gave."""
    levels = (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
    image = Image.fromarray(levels)
    return image if image.mode == "RGB" else image.convert("RGB")


def mean_colour(pixels: Pixels) -> Colour:
    return tuple(as_rgb(pixels).resize((1, 1), Image.Resampling.BOX).tobytes())


def read(content: bytes) -> Readings:
    """Decode an image file in every accepted way.

    There can be several, since nobody promises a policy for alpha, EXIF rotation or 16 bits.
    """
    with Image.open(io.BytesIO(content)) as image:
        image.load()
        poses: dict[Policy, Image.Image] = {(): image}
        if _orientation(image) in range(2, 9):
            upright = ImageOps.exif_transpose(image) or image
            poses = {(("exif", "applied"),): upright, (("exif", "ignored"),): image}
        return {
            pose + colour: pixels
            for pose, posed in poses.items()
            for colour, pixels in readings_of(posed).items()
        }


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. Damaged metadata has none, and the image stays valid."""
    with suppress(Exception):  # Pillow's parser raises all kinds
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def readings_of(image: Image.Image) -> dict[Policy, Pixels]:
    """Return a decoded image under each policy for alpha or 16 bits."""
    if image.mode.startswith("I"):
        deep = as_pixels(image)
        return {
            (("16-bit", "scaled"),): np.asarray(as_rgb(deep)),
            (("16-bit", "clipped"),): np.dstack([deep.clip(0, 255).astype(np.uint8)] * 3),
            (("16-bit", "kept"),): deep,
        }
    if not image.has_transparency_data:
        return {(): as_pixels(image)}
    rgba = image.convert("RGBA")
    return {
        (("alpha", "on white"),): _flatten(rgba, "white"),
        (("alpha", "on black"),): _flatten(rgba, "black"),
        (("alpha", "dropped"),): np.asarray(rgba.convert("RGB")),
        (("alpha", "kept"),): np.asarray(rgba),
    }


def _flatten(rgba: Image.Image, colour: str) -> Pixels:
    background = Image.new("RGB", rgba.size, colour)
    background.paste(rgba, mask=rgba)
    return np.asarray(background)
