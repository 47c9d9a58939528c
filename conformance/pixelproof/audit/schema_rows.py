"""Rows that are staged beside a chunk, so that it gets the schema that the whole job gets."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pixelproof.audit import reading
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.staged_copies import as_schema_row
from pixelproof.audit.survey import TYPED_BYTES, Survey

_MOST_SCHEMAS = 6  # that are staged beside each chunk
Opens = Callable[[list[Chunk]], bool]


@dataclass(frozen=True)
class SchemaRows:
    """One row of each shape in the dataset."""

    surveys: dict[Path, Survey]
    by_schema: dict[Hashable, list[Chunk]]

    def __call__(self, chunk: Chunk) -> list[Chunk]:
        """Return the chunk among its schema rows, in the order in which they are written."""
        survey = self.surveys.get(chunk.file)
        if survey is None:
            return [chunk]
        own = self.by_schema.get(survey.schema, []) if len(survey.shapes) > 1 else []
        own = [replace(twin, file=chunk.file) for twin in own]
        # `datasets` reads a file of one line by other code, as a single JSON value.
        twin = [as_schema_row(chunk)] if len(chunk.lines) == 1 < survey.rows else []
        others = (c for key, some in self.by_schema.items() if key != survey.schema for c in some)
        return [*own, chunk, *twin, *others] if survey.typed_rows else [chunk, *twin, *own, *others]

    def by_file(self, chunks: list[Chunk]) -> list[list[Chunk]]:
        """Join the chunks that have one schema, and put each such file among its schema rows."""
        joined: dict[Hashable, list[Chunk]] = {}
        for chunk in chunks:
            joined.setdefault(self.surveys[chunk.file].schema, []).append(chunk)
        return [
            [*self(first), *(_after(first, chunk) for chunk in rest)]
            for first, *rest in joined.values()
        ]


def _after(first: Chunk, chunk: Chunk) -> Chunk:
    """Return the chunk as further rows of another's file, without the start of its own."""
    lines = [replace(first.lines[0], text=line.text, before=b"") for line in chunk.lines]
    return replace(chunk, file=first.file, lines=lines)


def _samples(config: WorkerConfig, survey: Survey, opens: Opens) -> list[Chunk]:
    """Return a row of each shape. Shapes that come too late to decide the types are left out."""
    samples = [chunk for chunk in survey.samples(config) if opens([chunk, chunk])]
    early = [as_schema_row(chunk) for chunk in samples if chunk.numbers[0] < survey.typed_rows]
    if early:  # white space puts all further rows beyond the start, as they are in the file
        last = early.pop()
        early.append(replace(last, lines=[replace(last.lines[0], before=b" " * TYPED_BYTES)]))
    is_late = early and opens([*early, *samples])
    return early if is_late else list(map(as_schema_row, samples))


def schema_rows_of(config: WorkerConfig, dataset: list[Survey], pool: WorkerPool) -> SchemaRows:
    if not config.format.joins_files or config.options.dataset_class:
        return SchemaRows({}, {})
    surveys = {survey.file: survey for survey in dataset}
    distinct = {survey.schema: survey for survey in reversed(dataset)}
    if sum(len(survey.shapes) for survey in distinct.values()) < 2:
        return SchemaRows(surveys, {})

    def opens(chunks: list[Chunk]) -> bool:
        return bool(chunks) and pool.ask(reading.opens, config, chunks) is True

    by_schema = {
        key: _samples(config, survey, opens)
        for key, survey in islice(reversed(distinct.items()), _MOST_SCHEMAS)
    }
    # Rows that clash are reported once, for the whole, and not in each chunk.
    together = [chunk for some in by_schema.values() for chunk in some]
    return SchemaRows(surveys, by_schema if opens(together) else {})
