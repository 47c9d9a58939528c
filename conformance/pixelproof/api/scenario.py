"""A Scenario: everything that is fed to a surface at one time, as frozen data."""

import re
from math import inf, prod
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from pixelproof.api.errors import check_choice
from pixelproof.api.forms import FORMS
from pixelproof.api.misreadings import MISREADINGS
from pixelproof.api.overrides import split_override

MAX_ROWS = 1_000
MAX_PIXELS = 50_000_000
MARK = "<image>"  # stands for a row's next image in a message
CLIP_MARK = "<video>"  # and this for its next clip, if it has clips
PLAIN = "plain"  # stands for the first form, container or storage that the surface claims
PLAIN_SIZE = (0, 0)  # stands for a small size of frame that the surface leaves as it is

Size = tuple[int, int]  # width first
Count = Annotated[int, Meta(ge=0)]
ColumnName = Annotated[str, Meta(pattern=r"^\w+$", max_length=40)]
Side = Annotated[int, Meta(ge=1, le=16_000)]
Mode = Literal["RGB", "L", "P", "RGBA", "LA", "CMYK", "I;16", "1", "I", "F"]
Format = Literal["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF", "MPO"]
Content = Literal["noise", "drawing", "text", "chart", "flat", "dark", "bars", "ink"]
Extra = Literal[
    "none", "animated", "transparent-colour", "progressive", "profile", "bad-profile", "bad-exif"
]
Via = Literal["direct", "dot", "dot-dot", "link", "link-dot-dot"]
Damage = Literal["none", "missing", "empty", "truncated"]
# A list of images, a video file, or an array of frames.
Storage = Literal["plain", "frames", "mkv", "mp4", "mov", "npy", "npz"]
Blank = Literal["empty", "none", "absent"]
Container = Literal["plain", "memory", "parquet", "json", "jsonl"]
# How a scenario runs a second time. The name of a form also serves. A LimitTrial sets a length
# limit by the first row's length in the first trial.
LimitTrial = Literal["limit-below", "limit-at", "limit-above", "limit-in-image"]
SecondTrial = Literal["unchanged", "reversed", "halved", "rewritten", LimitTrial]
Role = Literal["system", "user", "assistant", "tool"]
Ending = Literal["answered", "retried", "failed", "empty"]
OperationName = Literal[
    "concat",
    "chunk",
    "split",
    "select",
    "slice",
    "reorder",
    "repeat",
    "tile",
    "pad",
    "pad-unpad",
    "union",
    "pickle",
    "mask",
    "union-arrays",
    "union-images",
]

CONTAINERS = tuple(container for container in get_args(Container) if container != PLAIN)
MODES_BY_FORMAT: dict[Format, tuple[Mode, ...]] = {
    "PNG": ("RGB", "L", "P", "RGBA", "LA", "I;16", "1"),
    "JPEG": ("RGB", "L", "CMYK"),
    "WEBP": ("RGB", "RGBA"),
    "GIF": ("P",),
    "BMP": ("RGB", "P", "1"),
    "TIFF": ("RGB", "RGBA", "CMYK", "I;16", "1", "I", "F"),
    "PPM": ("RGB", "L"),
    "JPEG2000": ("RGB",),
    "AVIF": ("RGB",),
    "MPO": ("RGB",),
}
# The formats that can store each extra, with the modes in which they can.
FORMATS_BY_EXTRA: dict[Extra, dict[Format, tuple[Mode, ...]]] = {
    "none": MODES_BY_FORMAT,
    "animated": {"GIF": ("P",), "PNG": ("RGB",), "WEBP": ("RGB",), "TIFF": ("RGB",)},
    "transparent-colour": {"PNG": ("P", "RGB", "L"), "GIF": ("P",)},
    "progressive": {"JPEG": ("RGB", "L")},
    "profile": {"JPEG": ("RGB",), "PNG": ("RGB",)},
    "bad-profile": {"JPEG": ("RGB",), "PNG": ("RGB",)},
    "bad-exif": {"JPEG": ("RGB",), "PNG": ("RGB",), "WEBP": ("RGB",)},
}
VIDEO_FILES = ("mkv", "mp4", "mov")
ROTATABLE_FORMATS = ("PNG", "JPEG", "WEBP")


class Data(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of what users keep in files. A misspelt key is an error; defaults are not written."""


def _check_names(*names: str) -> None:
    """Refuse all but single path components, so that a case cannot leave its folder."""
    for name in names:
        # A backslash is allowed on Linux, but `..\` must not leave the folder on Windows.
        if "/" in name or "\0" in name or name in ("", ".") or ".." in name.split("\\"):
            raise ValueError(f"{name!r} is not a single file or folder name")


class Picture(Data, frozen=True):
    """One image: its content, where it is stored and how it is passed."""

    name: str = ""  # left empty, it gets a plain name of its own
    folder: str = "images"
    form: str = PLAIN
    size: tuple[Side, Side] = (56, 56)
    mode: Mode = "RGB"
    format: Format = "PNG"
    orientation: Annotated[int, Meta(ge=1, le=8)] = 1
    damage: Damage = "none"
    decoys: tuple[str, ...] = ()
    max_pixels: Annotated[int, Meta(ge=0)] = 0
    resize_to: tuple[Side, Side] | None = None
    other_drive: bool = False
    content: Content = "noise"
    extra: Extra = "none"
    via: Via = "direct"  # how the path leads to the file
    same: Annotated[int, Meta(ge=0)] = 0  # images with the same non-zero number are identical
    same_file: bool = False  # such images also share a file, if all else is equal
    overwrites: bool = False  # it is saved over the first image of the previous turn

    def __post_init__(self) -> None:
        _check_names(self.name or "plain", self.folder)
        check_choice("format", self.format, MODES_BY_FORMAT)
        check_choice(f"the mode of a {self.format}", self.mode, MODES_BY_FORMAT[self.format])
        check_choice("extra", self.extra, FORMATS_BY_EXTRA)
        if self.mode not in FORMATS_BY_EXTRA[self.extra].get(self.format, ()):
            raise ValueError(f"a {self.format} in mode {self.mode} cannot be {self.extra}")
        if self.orientation != 1:
            check_choice("the format of a rotated image", self.format, ROTATABLE_FORMATS)
        if self.form != PLAIN:
            check_choice("form", self.form, FORMS)
        for decoy in self.decoys:
            check_choice("a decoy", decoy, MISREADINGS)


class Clip(Data, frozen=True):
    """One clip, whose frames all differ: how it is stored, and what is asked of its loader."""

    storage: Storage = "plain"
    name: str = ""  # of each frame of a list; a file takes it with its own extension
    folder: str = "videos"
    form: str = PLAIN
    size: tuple[Annotated[int, Meta(ge=0, le=16_000)], Annotated[int, Meta(ge=0, le=16_000)]] = (
        PLAIN_SIZE
    )
    frames: Annotated[int, Meta(ge=1, le=1000)] = 2
    rate: Annotated[float, Meta(ge=0.01, le=240)] = 2.0  # frames a second
    mode: Mode = "RGB"  # of a list's frames, like the format
    format: Format = "PNG"
    damage: Damage = "none"  # of the file, or of the middle frame of a list
    decoys: tuple[str, ...] = ()
    # Options, where the surface takes them; 0 leaves one out. Without a low `min_pixels`, Qwen
    # enlarges every small frame.
    min_pixels: Annotated[int, Meta(ge=0)] = 3136
    max_pixels: Annotated[int, Meta(ge=0)] = 0
    take_frames: Annotated[int, Meta(ge=0)] = 0
    take_rate: Annotated[float, Meta(ge=0)] = 0.0
    max_frames: Annotated[int, Meta(ge=0)] = 0
    section: tuple[float, float] | None = None  # from and to, in seconds

    def __post_init__(self) -> None:
        _check_names(self.name or "plain", self.folder)
        check_choice("format", self.format, MODES_BY_FORMAT)
        check_choice(f"the mode of a {self.format}", self.mode, MODES_BY_FORMAT[self.format])
        if self.form != PLAIN:
            check_choice("form", self.form, FORMS)
        for decoy in self.decoys:
            check_choice("a decoy", decoy, MISREADINGS)
        if 0 in self.size and self.size != PLAIN_SIZE:
            raise ValueError(f"a frame cannot be {self.size[0]}x{self.size[1]}")
        if self.take_frames and (self.take_rate or self.max_frames):
            raise ValueError("take_frames goes with neither take_rate nor max_frames")
        if self.section and not 0 <= self.section[0] < self.section[1] < inf:
            raise ValueError(f"the section {list(self.section)} does not lead from 0 s onwards")
        if 0 < self.max_pixels < self.min_pixels:
            raise ValueError("max_pixels is below min_pixels")

    @property
    def asks_for_frames(self) -> bool:
        return bool(self.take_frames or self.take_rate or self.max_frames or self.section)


class Message(Data, frozen=True):
    """One message of a conversation. Each `<image>` in it stands for the row's next image."""

    role: Role
    content: Annotated[str, Meta(max_length=300)]

    def __post_init__(self) -> None:
        if self.role == "tool" and not re.fullmatch(f"({MARK})*((?!{MARK}).)*", self.content, re.S):
            raise ValueError("a tool's reply has its images before its text")


class Row(Data, frozen=True):
    """One training row. Without `messages` it is one user message: images, clips, then text."""

    images: Annotated[tuple[Picture, ...], Meta(max_length=16)] = ()
    text: Annotated[str, Meta(min_length=1, max_length=200)] = "Describe it."
    blank: Blank = "empty"  # how a text-only row says that it has no images
    follows: bool = False  # it is the next turn of the previous row's conversation
    messages: Annotated[tuple[Message, ...], Meta(max_length=16)] = ()
    history: bool = False  # as a later turn, it sends the earlier ones again
    ending: Ending = "answered"  # what the inference server makes of it
    clips: Annotated[tuple[Clip, ...], Meta(max_length=8)] = ()
    validation: bool = False  # a trainer finds it in the validation file
    columns: tuple[ColumnName, ...] = ()  # further ones, which its data file has for all its rows

    def __post_init__(self) -> None:
        marks = sum(message.content.count(MARK) for message in self.messages)
        if self.messages and marks != len(self.images):
            raise ValueError(f"the messages contain {marks} {MARK} for {len(self.images)} images")
        asked = (message for message in self.messages if message.role != "tool")
        marks = sum(message.content.count(CLIP_MARK) for message in asked)
        if self.messages and self.clips and marks != len(self.clips):
            raise ValueError(f"the prompt contains {marks} {CLIP_MARK} for {len(self.clips)} clips")
        roles = " ".join(message.role for message in self.messages)
        if not re.fullmatch("|(system )?(user (assistant )?)*user( tool)*", roles):
            raise ValueError(
                "messages go in this order: a system prompt, turns that end with the user's, "
                "replies of tools"
            )


class Operation(Data, frozen=True):
    """A batch operation. Its numbers wrap around, so it suits a batch of any length."""

    name: OperationName
    numbers: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=64)] = ()


class Training(Data, frozen=True):
    """The settings of a training job. A trainer leaves out those that it does not have."""

    batch: Count = 0  # rows in a training step; 0 for all
    mini_batch: Count = 0  # rows in an update; 0 for the whole batch
    micro_batch: Count = 0  # samples in a forward pass; 0 for a dynamic number
    validation_batch: Count = 0  # 0 for all validation rows
    samples: Annotated[int, Meta(ge=1, le=8)] = 2  # of each training row
    validation_samples: Annotated[int, Meta(ge=1, le=8)] = 1
    ranks: Annotated[int, Meta(ge=1, le=2)] = 1
    workers: Annotated[int, Meta(ge=1, le=4)] = 1  # that run the agent loops
    epochs: Annotated[int, Meta(ge=1, le=3)] = 1
    passes: Annotated[int, Meta(ge=1, le=3)] = 1  # over each batch, as in `ppo_epochs`
    packed: bool = True  # whether padding is removed
    reference: bool = False  # whether a reference model scores each sample too
    equal_answers: bool = False  # otherwise each further sample of a row is one token longer
    same_text: bool = False  # otherwise each row's text starts with a tag of its own
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    max_pixels: Count = 0  # of an image, as an option of the processor; 0 for the model's own bound
    # The steps after which the job is stopped, and started again from its checkpoint.
    stops: Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(max_length=4)] = ()
    overrides: tuple[str, ...] = ()  # in the framework's own words; they win over the fields above

    def __post_init__(self) -> None:
        for override in self.overrides:
            split_override(override)


class Scenario(Data, frozen=True):
    """Rows, the files that contain them, and what to do with the batch."""

    rows: Annotated[tuple[Row, ...], Meta(min_length=1, max_length=MAX_ROWS)]
    container: Container = "plain"
    data_name: str = "train"
    data_folder: str = "split"
    data_decoys: tuple[str, ...] = ()
    bom: bool = False
    crlf: bool = False
    legacy_locale: bool = False
    shards: Annotated[int, Meta(ge=1, le=8)] = 1
    operations: Annotated[tuple[Operation, ...], Meta(max_length=8)] = ()
    # A SecondTrial or a form, whose result must agree with that of the first trial.
    again: str = ""
    inline: bool = False  # images are content parts of the messages, not a column beside them
    training: Training = Training()  # for trainer surfaces

    def __post_init__(self) -> None:
        _check_names(self.data_name, self.data_folder)
        if self.again:
            check_choice("again", self.again, (*get_args(SecondTrial), *FORMS))
        for decoy in self.data_decoys:
            check_choice("a decoy", decoy, MISREADINGS)
        pixels = sum(map(pixels_in, self.rows))
        if pixels > MAX_PIXELS:
            raise ValueError(f"the images contain {pixels:,} pixels; the limit is {MAX_PIXELS:,}")


def pixels_in(row: Row) -> int:
    """Count the pixels of a row's images and frames, their decoys and the sizes asked for."""
    still = sum(prod(p.size) * (1 + len(p.decoys)) + prod(p.resize_to or [0]) for p in row.images)
    moving = (max(prod(c.size), c.min_pixels) * c.frames * (1 + len(c.decoys)) for c in row.clips)
    return still + sum(moving)


CONTROL = Scenario(rows=(Row(images=(Picture(),)),))
CLIP_CONTROL = Scenario(rows=(Row(clips=(Clip(),)),))
