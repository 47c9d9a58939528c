"""Rewrite a record's relative paths for a copy of its data file in another folder."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any

from pixelproof.api.data_format import nested, value_at
from pixelproof.api.errors import UsageError
from pixelproof.audit.chunks import Chunk, Line
from pixelproof.audit.parquet import with_columns
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.sources import source_at
from pixelproof.audit.user_rows import UNPARSED, frames_of, records_of, stored_row


def moved(config: WorkerConfig, record: Any, folder: str) -> Any:
    """Return the record for a file elsewhere, from which `folder` leads to the original's."""
    if config.surface.relative_to != "data":
        return record
    stored, changed = stored_row(config, record), record
    media = (*stored.videos, *stored.other_files)
    frames = [frame_place for place in media for frame_place in frames_of(record, place) or [place]]
    for place in (*stored.images, *frames):
        source = source_at(record, place)
        if not (isinstance(source.value, str) and source.form == "path" and source.is_local):
            continue
        path = source.value.strip() if config.format.strips_references else source.value
        if path and not os.path.isabs(path):  # noqa: PTH117
            changed = copy.deepcopy(record) if changed is record else changed
            # Not by pathlib, which would normalize the rest of the reference.
            value_at(changed, source.place[:-1])[source.place[-1]] = f"{folder}/{path}"
    return changed


def check_movable(config: WorkerConfig, chunk: Chunk) -> None:
    """Raise if an unchecked row names a file by a relative path, and its format does not say so."""
    if config.surface.relative_to != "data":
        return
    for number, record in zip(chunk.numbers, records_of(chunk), strict=True):
        stored = stored_row(config, record)
        if not stored.unchecked or stored.images or stored.videos or stored.other_files:
            continue
        for text in (text for text in nested(record) if isinstance(text, str)):
            if not os.path.isabs(text) and os.path.isfile(chunk.file.parent / text):  # noqa: PTH113, PTH117
                raise UsageError(
                    f"no clean copy was written, since {text!r} in row {number} of {chunk.file} "
                    "would not be found from there: the target must list it in `other_files`"
                )


def changed_lines(chunk: Chunk, change: Callable[[Any, int], Any]) -> list[Line]:
    """Apply `change(record, number)` to each line. One that it leaves alone keeps its bytes."""
    lines = []
    for number, line, record in zip(chunk.numbers, chunk.lines, records_of(chunk), strict=True):
        new = record if record is UNPARSED else change(record, number)
        lines.append(line if new is record else line.with_record(new))
    return lines


def moved_table(config: WorkerConfig, chunk: Chunk, folder: str) -> Any:
    table = chunk.table
    if config.surface.relative_to != "data":
        return table
    old: list[Mapping[str, Any]] = table.to_pylist()
    new = [moved(config, record, folder) for record in old]
    pairs = zip(old, new, strict=True)
    return with_columns(table, new, {k for a, b in pairs if a is not b for k in a if a[k] != b[k]})
