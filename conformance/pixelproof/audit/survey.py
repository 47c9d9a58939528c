"""A first look at a data file: its rows, its columns and the shapes of its records."""

import hashlib
import json
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from pixelproof.api.errors import UsageError
from pixelproof.audit.chunks import READ_ERRORS, Chunk, lines
from pixelproof.audit.parquet import open_parquet
from pixelproof.audit.request import WorkerConfig

_MOST_SHAPES = 8
_AS_IMAGE = " with the feature Image"
_ARROW_TYPES = {"str": "string", "int": "int64", "float": "double", "NoneType": "null"}
TYPED_BYTES = 10 << 20  # `datasets` takes the types of a JSONL file from this much of its start


@dataclass(frozen=True)
class Survey:
    file: Path
    rows: int
    columns: list[str]
    shapes: dict[Hashable, int]  # the first row with each set of keys and types
    typed_rows: int = 0  # if a new shape comes after them: the rows within `TYPED_BYTES`
    types: dict[str, str] = field(default_factory=dict)  # of the columns, in words
    _samples: list[Chunk] = field(default_factory=list)

    @property
    def schema(self) -> Hashable:
        """What is the same for files that a framework reads alike."""
        return self.file.suffix, frozenset(self.shapes), bool(self.typed_rows)

    def lacks(self, columns: Collection[str]) -> str:
        """Say that the file has none of these columns, or return nothing."""
        if not set(columns).isdisjoint(self.columns):
            return ""
        has = f"its columns are {', '.join(self.columns[:40])}"
        has = has if self.columns else "no line is a UTF-8 JSON object"
        return f"has no column {' or '.join(map(repr, columns))}; {has}"

    def samples(self, config: WorkerConfig) -> list[Chunk]:
        """Return the first row of each shape. They are read once."""
        if not self._samples:
            found = config.chunks(self.file, set(self.shapes.values()))
            for chunk in (chunk for chunk in found if not chunk.is_too_large):
                self._samples.extend(chunk.take([at]) for at in range(len(chunk.numbers)))
        return self._samples


def survey(file: Path, limit: int) -> Survey:
    try:
        return _survey_parquet(file) if file.suffix == ".parquet" else _survey_lines(file, limit)
    except ImportError as error:
        raise UsageError(f"{file}: {error}; install pyarrow to read parquet") from None
    except READ_ERRORS as error:
        raise UsageError(f"{file}: cannot be read as {file.suffix[1:]}: {error}") from None


def _survey_parquet(file: Path) -> Survey:
    with file.open("rb") as stream:
        parquet = open_parquet(stream)
        schema = parquet.schema_arrow
        shape = str(schema.remove_metadata()), (schema.metadata or {}).get(b"huggingface")
        features = json.loads(shape[1] or "{}").get("info", {}).get("features", {})
        types = {
            column.name: f"{column.type}{_AS_IMAGE * _has_images(features.get(column.name))}"
            for column in schema
        }
        return Survey(file, parquet.metadata.num_rows, schema.names, {shape: 0}, types=types)


def _has_images(feature: object) -> bool:
    return "'_type': 'Image'" in repr(feature)


def _survey_lines(file: Path, limit: int) -> Survey:
    count, columns, shapes = 0, dict[str, None](), dict[Hashable, int]()
    size = typed = 0
    for line in lines(file, limit):
        count += 1
        typed += size <= TYPED_BYTES or bool(line.frame.head)  # an array is read whole
        size += len(line.before) + len(line.text or b"")
        try:
            record = line.parse()
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict) and len(shapes) < _MOST_SHAPES:
            shapes.setdefault(shape_of(record), count - 1)
        if isinstance(record, dict) and len(columns) < 1000:
            columns |= dict.fromkeys(record)
    varies_late = any(first >= typed for first in shapes.values())
    types = {
        column: _in_words(shape)
        for record in reversed(shapes)
        for column, shape in cast(Any, record)
        if shape != "NoneType"
    }
    return Survey(file, count, list(columns), shapes, typed if varies_late else 0, types)


def _in_words(shape: Any) -> str:
    """Write the shape of a JSON value as Arrow writes its type."""
    if isinstance(shape, frozenset):
        return f"struct<{', '.join(sorted(f'{key}: {_in_words(item)}' for key, item in shape))}>"
    if isinstance(shape, tuple):
        return f"list<element: {' or '.join(sorted(map(_in_words, shape[1]))) or 'null'}>"
    return _ARROW_TYPES.get(shape, str(shape))


def differing_columns(one: Survey, two: Survey) -> list[str]:
    """Describe each column that has different types in two files."""
    return [
        f"{column!r} is {one.types[column]} in {one.file.name}, and {type} in {two.file.name}"
        for column, type in two.types.items()
        if one.types.get(column, type) != type
    ]


def missing_columns(file: Path, dataset: list[Survey]) -> str:
    """Say which columns of a job's other files this one lacks, or return nothing."""
    own = {column for survey in dataset if survey.file == file for column in survey.columns}
    others = dict.fromkeys(column for survey in dataset for column in survey.columns)
    if not (lacked := [repr(column) for column in others if column not in own]):
        return ""
    return f"This file has no column {' or '.join(lacked)}, so its rows get None there. "


def shape_of(value: Any, depth: int = 8) -> Hashable:
    """Return the keys and types of a record."""
    if depth and isinstance(value, dict):
        return frozenset((key, shape_of(item, depth - 1)) for key, item in value.items())
    if depth and isinstance(value, list):
        return "list", frozenset(shape_of(item, depth - 1) for item in value)
    return type(value).__name__


def checksum(file: Path) -> str:
    """Hash a file's size and both its ends, to tell it from another with the same name."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(1 << 16)
        stream.seek(max(size - (1 << 16), 0))
        return hashlib.sha256(b"%d" % size + head + stream.read()).hexdigest()[:16]
