"""Interpret a user's records: find each row's id, images and videos."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

from pixelproof.api.data_format import ROW, Flaw, Place, StoredRow, nested, value_at
from pixelproof.api.job import Ref, RowInput
from pixelproof.api.tensors import Turn
from pixelproof.audit.chunks import Chunk, Line
from pixelproof.audit.near_misses import IMAGE_SUFFIXES
from pixelproof.audit.remote import is_remote
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.sources import (
    TOO_MANY_BYTES,
    Missing,
    Source,
    TooLarge,
    Unchecked,
    innermost,
    inspect,
    locate,
    source_at,
)
from pixelproof.audit.videos import inspect_video

NOT_JSON = Flaw("the line is not UTF-8 JSON", "Fix or remove the line.")
UNPARSED = object()
_ID_COLUMNS = ("id", "uid", "uuid", "sample_id", "prompt_id", "question_id", "index", "idx")
EXAMPLE = RowInput(
    id=0,
    text="What is this?",
    images=[Ref("path", "a.png", (1, 1), {})],
    blank="empty",
    conversation=0,
    messages=(Turn("user", "<image>What is this?"),),
)


@dataclass(frozen=True)
class UserRow:
    """One row of a user's file, with its images found but not yet decoded."""

    number: int
    record: Any
    stored: StoredRow
    images: Sequence[Source] = ()
    videos: Sequence[Sequence[Source]] = field(default_factory=list)  # a file, or frames
    unchecked: Unchecked | None = None

    @property
    def sources(self) -> list[Source]:
        return [*self.images, *(source for video in self.videos for source in video)]

    @property
    def id(self) -> str | int | None:
        record = self.record if isinstance(self.record, dict) else {}
        extra = record.get("extra_info")
        holders = record, extra if isinstance(extra, dict) else {}
        found = (self.stored.id, *(holder.get(key) for holder in holders for key in _ID_COLUMNS))
        own = next((value for value in found if value is not None), None)
        return own if own is None or type(own) is int else str(own)

    @property
    def unread_column(self) -> str:
        """Name a column that contains an image, in a row where the framework looks for none."""
        if self.stored.images or self.stored.videos or not isinstance(self.record, dict):
            return ""
        return next((key for key, value in self.record.items() if _is_image(value)), "")


def _is_image(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_image(value.get(key)) for key in ("bytes", "path", "image", "url", "uri"))
    if isinstance(value, list):
        return any(map(_is_image, value[:1]))
    if isinstance(value, bytes):
        return value.startswith((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"BM"))
    is_name = isinstance(value, str) and value[-5:].lower().endswith(IMAGE_SUFFIXES)
    return (is_name and not re.search(r"\s\w+\s", value)) or str(value).startswith("data:image/")


def records_of(chunk: Chunk) -> list[Any]:
    return chunk.table.to_pylist() if chunk.stream else list(map(_parsed, chunk.lines))


def _parsed(line: Line) -> Any:
    try:
        return line.parse()
    except (ValueError, RecursionError):
        return UNPARSED


def stored_row(config: WorkerConfig, record: Any) -> StoredRow:
    if record is UNPARSED:
        return StoredRow(flaw=NOT_JSON)
    try:
        return config.format.row(record, config.options)
    except (LookupError, TypeError, AttributeError, ValueError):
        example = {key: item for key, item in config.format.record(EXAMPLE).items() if key != ROW}
        advice = f"A row looks like {json.dumps(example, default=repr)}"
        return StoredRow(flaw=Flaw("the row is not in the framework's format", advice))


def ids_of(
    config: WorkerConfig, file: Path, numbers: set[int]
) -> Iterator[tuple[int, str | int | None]]:
    """Yield these rows' numbers, with the dataset's own ids."""
    for chunk in config.chunks(file, numbers):
        for number, record in zip(chunk.numbers, records_of(chunk), strict=True):
            yield number, UserRow(number, record, stored_row(config, record)).id


def rows_of(config: WorkerConfig, chunk: Chunk) -> Iterator[UserRow]:
    for number, record in zip(chunk.numbers, records_of(chunk), strict=True):
        yield inspected_row(config, number, record, chunk.file)


def inspected_row(config: WorkerConfig, number: int, record: Any, file: Path) -> UserRow:
    row = UserRow(number, None if record is UNPARSED else record, stored_row(config, record))
    try:
        return _with_sources(config, row, file.absolute().parent)
    except Unchecked as why:
        return replace(row, unchecked=why)


def _with_sources(config: WorkerConfig, row: UserRow, folder: Path) -> UserRow:
    bounds, start = config.bounds, folder if config.surface.relative_to == "data" else Path.cwd()

    def found(place: Place, *traits: str) -> Source:
        source = source_at(row.record, place)
        if config.format.strips_references and isinstance(source.value, str):
            source = replace(source, value=source.value.strip())
        return locate(replace(source, traits=source.traits.union(traits)), bounds, start, folder)

    def video(place: Place) -> list[Source]:
        frames = frames_of(row.record, place)
        return [inspect(found(frame)) for frame in frames] or [inspect_video(found(place, "video"))]

    if row.stored.unchecked:
        for place in (*row.stored.images, *row.stored.videos, *row.stored.other_files):
            for frame_place in frames_of(row.record, place) or [place]:
                if (
                    source_at(row.record, frame_place).is_local
                    and (source := found(frame_place, "unread")).flaw
                ):
                    raise Missing(source)
        raise Unchecked(row.stored.unchecked)
    images = [inspect(found(place)) for place in row.stored.images]
    row = replace(row, images=images, videos=list(map(video, row.stored.videos)))
    if not bounds.allow_remote and any(map(is_remote, _stored_paths(row.record))):
        raise Unchecked("another column has a remote file, which `datasets` would fetch")
    # A video file is streamed, and never in memory whole.
    if (
        sum(source.length for source in row.sources if "video" not in source.traits)
        > bounds.max_row_bytes
    ):
        raise TooLarge(TOO_MANY_BYTES)
    if sum(prod(source.size) for source in row.sources) > bounds.max_pixels:
        raise TooLarge("the row is over --max-pixels")
    return row


def frames_of(record: Any, video: Place) -> list[Place]:
    place = innermost(record, video)
    frames = value_at(record, place)
    return [(*place, at) for at in range(len(frames))] if isinstance(frames, list) else []


def _stored_paths(record: Any) -> list[str]:
    """Return the path of each Hugging Face file struct that has no bytes, however deep."""
    structs = (value for value in nested(record) if isinstance(value, dict) and "bytes" in value)
    paths = (struct.get("path") for struct in structs if struct["bytes"] is None)
    return [path for path in paths if isinstance(path, str)]
