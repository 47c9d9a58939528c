"""Traits: words for what is special about an input. Limits and known defects use them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import prod
from typing import Any, Generic, TypeVar, get_args

from pixelproof.api.filesystem import is_undecodable
from pixelproof.api.forms import FAMILIES, FORMS
from pixelproof.api.scenario import (
    MARK,
    VIDEO_FILES,
    Blank,
    Clip,
    Container,
    Content,
    Ending,
    Extra,
    Format,
    Mode,
    OperationName,
    Picture,
    Role,
    Row,
    Scenario,
    Size,
    Storage,
    Via,
)
from pixelproof.api.scenario_parts import clips, file_columns, overwrites, shard_spans, tool_images

Traits = frozenset[str]

T = TypeVar("T")


@dataclass(frozen=True)
class Trait(Generic[T]):
    meaning: str
    is_true: Callable[[T], object] = lambda value: False  # the default is for staging to add


_OF_PICTURE: dict[str, Trait[Picture]] = {
    "image": Trait("It is an image, not a text-only row.", lambda picture: True),
    "alpha": Trait(
        "It has transparency.",
        lambda picture: picture.mode.endswith("A") or picture.extra == "transparent-colour",
    ),
    "exif": Trait("It has an EXIF rotation.", lambda picture: picture.orientation != 1),
    "bad": Trait("It is missing or corrupt.", lambda picture: picture.damage != "none"),
    "truncated-bytes": Trait(
        "It is given as bytes, which are cut short.",
        lambda picture: picture.damage == "truncated" and picture.form.startswith("bytes"),
    ),
    "max-pixels": Trait("It sets `max_pixels`.", lambda picture: picture.max_pixels),
    "resize-to": Trait("It asks for a size.", lambda picture: picture.resize_to),
    "oblong": Trait("It is not square.", lambda picture: _aspect(picture) > 1),
    "narrow": Trait("One side is over 4 times the other.", lambda picture: _aspect(picture) > 4),
    "aspect-over-200": Trait(
        "One side is over 200 times the other.", lambda picture: _aspect(picture) > 200
    ),
    "photo": Trait("It has 50,000 pixels or more.", lambda picture: prod(picture.size) >= 50_000),
    "huge": Trait("It has 5 million pixels or more.", lambda picture: prod(picture.size) >= 5e6),
    "thin": Trait("It is 1 or 3 pixels high.", lambda picture: picture.size[1] in (1, 3)),
    "same-picture": Trait("The same pixels may appear elsewhere.", lambda picture: picture.same),
    "same-file": Trait(
        "The same file may appear elsewhere.", lambda picture: picture.same and picture.same_file
    ),
    "other-drive": Trait("It is on the second drive.", lambda picture: picture.other_drive),
}
# A clip also has the traits of an image like its frames, but for `image`.
_OF_CLIP: dict[str, Trait[Clip]] = {
    "video": Trait("It is a clip.", lambda clip: True),
    "video-file": Trait("It needs a decoder.", lambda clip: clip.storage in VIDEO_FILES),
    "one-frame": Trait("It has a single frame.", lambda clip: clip.frames == 1),
    "awkward-width": Trait(
        "Its width divides the bytes of a padded row, as 16, 48 and 72 do.",
        lambda clip: _divides_padded_row(clip.size[0]),
    ),
    "odd-frames": Trait("It has an odd number of frames.", lambda clip: clip.frames % 2),
    "three-frames": Trait("It has as many frames as colours.", lambda clip: clip.frames == 3),
    "over-2-frames": Trait("It has three frames or more.", lambda clip: clip.frames > 2),
    "other-rate": Trait("Its rate is not 2 frames a second.", lambda clip: clip.rate != 2),
    "rounded-times": Trait(
        "It is a Matroska file, whose whole milliseconds do not fit its rate.",
        lambda clip: clip.storage == "mkv" and round(1000 / clip.rate, 6) % 1,
    ),
    "asks-for-frames": Trait(
        "It sets the number, rate or section to sample.", lambda clip: clip.asks_for_frames
    ),
    "truncated-clip": Trait(
        "Its file, or one frame, is cut short.", lambda clip: clip.damage == "truncated"
    ),
}
_OF_REFERENCE: dict[str, Trait[str]] = {
    "escapes": Trait(
        "Its reference contains a percent escape.", re.compile("%[0-9A-Fa-f]{2}").search
    ),
    "non-ascii": Trait("Its reference is not ASCII.", lambda text: not text.isascii()),
    "double-colon": Trait("Its reference contains `::`.", lambda text: "::" in text),
}
_OF_RELATIVE_PATH: dict[str, Trait[str]] = {
    "like-a-url": Trait(
        "It is a relative path that starts like `a:`.", re.compile("[A-Za-z0-9+.-]*:").match
    ),
}
_OF_NAME: dict[str, Trait[str]] = {
    "edge-space": Trait("A name starts or ends in white space.", lambda name: name != name.strip()),
    "undecodable": Trait("A name is not UTF-8.", is_undecodable),
    "name-starts-with-http": Trait("A name starts with `http`.", re.compile("http").match),
    "name-like-a-scheme": Trait(
        "A name starts like `data:`.", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:").match
    ),
}
_OF_ROW: dict[str, Trait[Row]] = {
    "many-images": Trait("The row has several images.", lambda row: len(row.images) > 1),
    "row-mixed-sizes": Trait(
        "The row's images differ in size.", lambda row: _differ(p.size for p in row.images)
    ),
    "over-9-images": Trait("The row has ten or more images.", lambda row: len(row.images) > 9),
    "heavy": Trait(
        "The row's images have 25,000 pixels or more together, which may take 100 kB as text.",
        lambda row: sum(map(prod, _sizes([row]))) >= 25_000,
    ),
    "text-only": Trait("The row has no image or clip.", lambda row: not (row.images or row.clips)),
    "many-clips": Trait("The row has several clips.", lambda row: len(row.clips) > 1),
    "clip-without-image": Trait(
        "The row has a clip, and no image.", lambda row: row.clips and not row.images
    ),
    "non-ascii": Trait("The row's text is not ASCII.", lambda row: not _words(row).isascii()),
    "messages": Trait("The row is written as messages.", lambda row: row.messages),
    "system-prompt": Trait("It has a system prompt.", lambda row: _contents(row, "system")),
    "earlier-turns": Trait("It has an earlier answer.", lambda row: _contents(row, "assistant")),
    "image-in-system": Trait(
        "Its system prompt has an image.", lambda row: MARK in "".join(_contents(row, "system"))
    ),
    "image-in-answer": Trait(
        "An earlier answer has an image.", lambda row: MARK in "".join(_contents(row, "assistant"))
    ),
    "tools": Trait("A tool replies.", lambda row: _contents(row, "tool")),
    "without-tools": Trait("No tool replies.", lambda row: not _contents(row, "tool")),
    "tool-without-image": Trait(
        "A tool replies with no image.",
        lambda row: any(MARK not in reply for reply in _contents(row, "tool")),
    ),
    "tool-with-images": Trait(
        "A tool replies with several images.",
        lambda row: any(reply.count(MARK) > 1 for reply in _contents(row, "tool")),
    ),
    "validation": Trait("It is in the validation file.", lambda row: row.validation),
    "history": Trait("It sends the earlier turns again.", lambda row: row.follows and row.history),
}
_OF_POSITION: dict[str, Trait[tuple[Scenario, int]]] = {
    "repeated-turn": Trait(
        "A later turn of its conversation has the same text.", lambda row: _is_repeated(*row)
    ),
    "overwritten": Trait(
        "The next turn saves an image over its first one.", lambda row: _is_overwritten(*row)
    ),
    "lacks-clip": Trait("The row has no clip, and another has.", lambda row: _lacks_clip(*row)),
    "alone-in-shard": Trait("The row is alone in its shard.", lambda row: _is_alone(*row)),
}
_OF_DATA_PATH: dict[str, Trait[str]] = {
    "data-glob": Trait("The data file's path reads as a glob.", re.compile(r"[*?]|\[.*\]").search),
    "data-variable": Trait(
        "The data file's path seems to contain an environment variable.",
        re.compile(r"\$[\w{$]|%.*%").search,
    ),
    "data-double-colon": Trait("The data file's path contains `::`.", lambda path: "::" in path),
    "data-undecodable": Trait("The data file's path is not UTF-8.", is_undecodable),
}
_OF_SCENARIO: dict[str, Trait[Scenario]] = {
    "inline": Trait("Images are content parts of messages.", lambda scenario: scenario.inline),
    "bom": Trait("The data file has a byte order mark.", lambda scenario: scenario.bom),
    "crlf": Trait("The data file's lines end in CRLF.", lambda scenario: scenario.crlf),
    "legacy-locale": Trait("The locale is not UTF-8.", lambda scenario: scenario.legacy_locale),
    "shards": Trait("There are several shards.", lambda scenario: len(shard_spans(scenario)) > 1),
}
_OF_BATCH: dict[str, Trait[Sequence[Row]]] = {
    "mixed-sizes": Trait("The images differ in size.", lambda rows: _differ(_sizes(rows))),
    "equal-areas": Trait(
        "The images differ in size, but not in area.",
        lambda rows: _differ(_sizes(rows)) and not _differ(map(prod, _sizes(rows))),
    ),
    "mixed-counts": Trait(
        "The rows differ in their number of images.",
        lambda rows: _differ(len(row.images) for row in rows),
    ),
    "mixed-clip-sizes": Trait(
        "The clips differ in size.",
        lambda rows: _differ(clip.size for row in rows for clip in row.clips),
    ),
    "first-row-text-only": Trait(
        "The first row has no image.", lambda rows: rows and not rows[0].images
    ),
}
# These depend on the surface or on the trial, so staging adds them.
_OF_TRIAL: dict[str, Trait[None]] = {
    "from-tool": Trait("A tool replies with this image."),
    "equal-lengths": Trait("All rows have the same number of tokens, or in a job all of one rank."),
    "length-limit": Trait("A length limit is set."),
    "rewritten": Trait("Its file contained another image in the call before."),
    "overlong": Trait("The row is over the limit."),
    "too-short": Trait("The clip has fewer frames than the surface samples."),
    "off-double-grid": Trait("The frames would not fit a grid with steps twice as long."),
    "mixed-clip-options": Trait("The clips differ in which options they set."),
}
_OF_JOB: dict[str, Trait[None]] = {
    "only-validation": Trait("The job has no training row."),
    "two-ranks": Trait("The job runs on two ranks."),
    "padded": Trait("The job does not remove padding."),
    "static-micro-batches": Trait("Each micro-batch has a fixed number of samples."),
    "uneven-ranks": Trait("The ranks cannot share a batch or a mini-batch equally."),
    "uneven-micro-batches": Trait("A rank's last micro-batch is short."),
    "uneven-rows": Trait("The ranks cannot share a batch's rows equally."),
    "uneven-mini-batches": Trait("The mini-batch does not divide the batch."),
    "uneven-validation": Trait("The ranks cannot share each validation batch equally."),
    "over-2-samples": Trait("A row has three samples or more."),
    "uneven-workers": Trait("The workers cannot share a batch's samples equally."),
    "bounded-clips": Trait("The frames of some clip are over the job's `max_pixels`."),
    "resumed": Trait("The job is stopped, and resumed from its checkpoint."),
    "resumed-after-epoch": Trait("It is resumed just where an epoch has ended."),
    "short-validation-batch": Trait("The validation row comes after the last whole batch."),
}
TRAIT_TABLES: tuple[Mapping[str, Trait[Any]], ...] = (
    _OF_PICTURE,
    _OF_CLIP,
    _OF_REFERENCE,
    _OF_RELATIVE_PATH,
    _OF_NAME,
    _OF_ROW,
    _OF_POSITION,
    _OF_DATA_PATH,
    _OF_SCENARIO,
    _OF_BATCH,
    _OF_TRIAL,
    _OF_JOB,
)
# Traits that are written `key:value`.
TRAIT_VALUES: dict[str, Iterable[str]] = {
    "form": FORMS,
    "family": FAMILIES,
    "mode": get_args(Mode),
    "format": get_args(Format),
    "content": get_args(Content),
    "extra": get_args(Extra),
    "storage": get_args(Storage)[1:],
    "via": get_args(Via),
    "blank": get_args(Blank),
    "ending": get_args(Ending),
    "container": get_args(Container),
    "operation": get_args(OperationName),
}
# Traits that end in a word of the user's.
OPEN_TRAITS = {
    "column:": "Its data file has this further column.",
    "lacks-column:": "Another data file has this column, and its own has not.",
    "set:": "The job has this override, by its key's last part: `set:use_v1=false`.",
}
VOCABULARY = (
    *dict.fromkeys(name for table in TRAIT_TABLES for name in table),
    *(f"{key}:{value}" for key, values in TRAIT_VALUES.items() for value in values),
)


def _aspect(picture: Picture) -> float:
    return max(picture.size) / min(picture.size)


def _divides_padded_row(width: int) -> bool:
    padding = -width % 32  # as FFmpeg aligns its rows, in pixels of three bytes
    return padding > 0 and 3 * (width + padding) % width == 0


def _contents(row: Row, role: Role) -> list[str]:
    return [message.content for message in row.messages if message.role == role]


def _words(row: Row) -> str:
    return "".join(message.content for message in row.messages) or row.text


def _sizes(rows: Sequence[Row]) -> list[Size]:
    return [picture.size for row in rows for picture in row.images]


def _differ(values: Iterable[object]) -> bool:
    return len(set(values)) > 1


def _is_repeated(scenario: Scenario, position: int) -> bool:
    words = _words(scenario.rows[position])
    later_turns = takewhile(lambda row: row.follows, scenario.rows[position + 1 :])
    return any(_words(turn) == words and not turn.history for turn in later_turns)


def _is_overwritten(scenario: Scenario, position: int) -> bool:
    following = scenario.rows[position + 1 : position + 2]
    return any(overwrites(scenario.rows[position], row) for row in following)


def _lacks_clip(scenario: Scenario, position: int) -> bool:
    return not scenario.rows[position].clips and any(clips(scenario))


def _is_alone(scenario: Scenario, position: int) -> bool:
    return range(position, position + 1) in shard_spans(scenario)


def _true_traits(table: Mapping[str, Trait[T]], value: T) -> set[str]:
    return {name for name, trait in table.items() if trait.is_true(value)}


def picture_traits(picture: Picture, reference: str) -> set[str]:
    form = FORMS[picture.form]
    traits = {f"form:{picture.form}", f"family:{form.family}"}
    traits |= {f"mode:{picture.mode}", f"format:{picture.format}"}
    traits |= {f"content:{picture.content}", f"extra:{picture.extra}", f"via:{picture.via}"}
    traits |= _true_traits(_OF_PICTURE, picture)
    if form.reference_to:
        traits |= _true_traits(_OF_REFERENCE, reference)
        traits |= _true_traits(_OF_NAME, picture.name) | _true_traits(_OF_NAME, picture.folder)
    if form.family == "relative":
        traits |= _true_traits(_OF_RELATIVE_PATH, reference)
    return traits


def clip_traits(clip: Clip, frame: Picture, reference: str) -> set[str]:
    own = _true_traits(_OF_CLIP, clip) | {f"storage:{clip.storage}"}
    return own | picture_traits(frame, reference) - {"image"}


def row_traits(row: Row) -> set[str]:
    return _true_traits(_OF_ROW, row)


def batch_traits(rows: Sequence[Row]) -> set[str]:
    return _true_traits(_OF_BATCH, rows)


def data_path_traits(path: str) -> set[str]:
    return _true_traits(_OF_DATA_PATH, path)


def traits_by_row(
    scenario: Scenario,
    references: list[list[str]],
    data_path: str,
    of_clips: Sequence[list[set[str]]] = (),
) -> list[tuple[Traits, ...]]:
    """Return a set of traits for each image of each row, then for each clip, or else one set."""
    own, columns = [], file_columns(scenario)
    every_column = {name for names in columns for name in names}
    for position, (row, written) in enumerate(zip(scenario.rows, references, strict=True)):
        of_row = row_traits(row) | _true_traits(_OF_POSITION, (scenario, position))
        of_row |= {f"column:{name}" for name in columns[position]}
        of_row |= {f"lacks-column:{name}" for name in every_column.difference(columns[position])}
        of_images = list(map(picture_traits, row.images, written))
        of_images = of_images + (of_clips[position] if of_clips else []) or [set()]
        if tool_images(row).start == 0 or "lacks-clip" in of_row:  # one of its columns is empty
            of_row.add(f"blank:{row.blank}")
        for at in tool_images(row):
            of_images[at].add("from-tool")
        own.append([traits | of_row | {f"ending:{row.ending}"} for traits in of_images])
    shared = _true_traits(_OF_SCENARIO, scenario) | data_path_traits(data_path)
    shared |= batch_traits(scenario.rows)
    shared |= {f"container:{scenario.container}"}
    shared |= {f"operation:{operation.name}" for operation in scenario.operations}
    shared |= {f"any:{trait}" for row in own for traits in row for trait in traits}
    return [tuple(frozenset(traits | shared) for traits in row) for row in own]
