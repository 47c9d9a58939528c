"""A Scenario: everything that one trial feeds to a surface, as frozen data."""

from collections.abc import Callable, Collection, Iterator
from math import prod
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from pixelproof.core.forms import FORMS
from pixelproof.core.misreadings import MISREADINGS

MAX_ROWS = 1_000
MAX_PIXELS = 50_000_000
PLAIN = "plain"  # stands for the first form or container that the surface claims

Side = Annotated[int, Meta(ge=1, le=16_000)]
Mode = Literal["RGB", "L", "P", "RGBA", "LA", "CMYK", "I;16"]
Format = Literal["PNG", "JPEG", "WEBP"]
Damage = Literal["none", "missing", "empty", "truncated"]
Blank = Literal["empty", "none", "absent"]
Container = Literal["plain", "memory", "parquet", "json", "jsonl"]
OperationName = Literal[
    "concat", "chunk", "split", "select", "slice", "reorder", "repeat", "tile",
    "pad", "pad-unpad", "union", "pickle",
]  # fmt: skip

MODES_BY_FORMAT: dict[Format, tuple[Mode, ...]] = {
    "PNG": ("RGB", "L", "P", "RGBA", "LA", "I;16"),
    "JPEG": ("RGB", "L", "CMYK"),
    "WEBP": ("RGB", "RGBA"),
}


class Data(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What users keep in files: a misspelt key is an error, and defaults are left out."""


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{what} is {value!r}; choose from {', '.join(choices)}")


def _check_names(*names: str) -> None:
    """A name is one path component, so a case can neither leave its folder nor spell a URL."""
    for name in names:
        if name in ("", ".", "..") or any(mark in name for mark in "/\\\0"):
            raise ValueError(f"{name!r} is not a single file or folder name")


class Picture(Data, frozen=True):
    """One image: its content, where it is stored and how it is handed over."""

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

    def __post_init__(self) -> None:
        _check_names(self.name or "plain", self.folder)
        check_choice(f"the mode of a {self.format}", self.mode, MODES_BY_FORMAT[self.format])
        if self.form != PLAIN:
            check_choice("form", self.form, FORMS)
        for decoy in self.decoys:
            check_choice("a decoy", decoy, MISREADINGS)


class Row(Data, frozen=True):
    """One training row. `blank` spells "no images"; `follows` makes it the previous row's turn."""

    images: Annotated[tuple[Picture, ...], Meta(max_length=16)] = ()
    text: Annotated[str, Meta(min_length=1, max_length=200)] = "Describe it."
    blank: Blank = "empty"
    follows: bool = False


class Operation(Data, frozen=True):
    """A batch operation. Its numbers wrap around, so it suits a batch of any length."""

    name: OperationName
    numbers: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=64)] = ()


class Scenario(Data, frozen=True):
    """Rows, the files that hold them, and what to do with the batch."""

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
    # A second trial that must agree with the first: unchanged, reversed, halved or a form.
    again: str = ""

    def __post_init__(self) -> None:
        _check_names(self.data_name, self.data_folder)
        if self.again:
            check_choice("again", self.again, ("unchanged", "reversed", "halved", *FORMS))
        for decoy in self.data_decoys:
            check_choice("a decoy", decoy, MISREADINGS)
        pixels = sum(map(pixels_in, self.rows))
        if pixels > MAX_PIXELS:
            raise ValueError(f"the images hold {pixels:,} pixels; the limit is {MAX_PIXELS:,}")


def pixels_in(row: Row) -> int:
    """With those of its decoys, and of the sizes that it asks for."""
    return sum(prod(p.size) * (1 + len(p.decoys)) + prod(p.resize_to or [0]) for p in row.images)


def weights(scenario: Scenario) -> list[int]:
    """The pixels staged for each row. Each decoy data file holds the rows once more."""
    return [pixels_in(row) * (1 + len(scenario.data_decoys)) for row in scenario.rows]


def pictures(scenario: Scenario) -> Iterator[Picture]:
    return (picture for row in scenario.rows for picture in row.images)


def shard_spans(scenario: Scenario) -> list[range]:
    """The positions of the rows in each data file, or in each part of a batch."""
    rows = len(scenario.rows)
    count = min(scenario.shards, rows)
    return [range(rows * n // count, rows * (n + 1) // count) for n in range(count)]


def map_pictures(scenario: Scenario, change: Callable[[Picture], Picture]) -> Scenario:
    rows = (replace(row, images=tuple(map(change, row.images))) for row in scenario.rows)
    return replace(scenario, rows=tuple(rows))


def with_form(scenario: Scenario, form: str) -> Scenario:
    return map_pictures(scenario, lambda picture: replace(picture, form=form))


CONTROL = Scenario(rows=(Row(images=(Picture(),)),))
