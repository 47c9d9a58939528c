"""Write copies of a user's rows for the framework to read. Only the row numbers are new."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pixelproof.api.data_format import ROW
from pixelproof.audit.chunks import Chunk, Line, new_file, write_lines
from pixelproof.audit.references import changed_lines, moved, moved_table
from pixelproof.audit.request import WorkerConfig

SCHEMA_ROW = -1  # the number of each row that is there only for its shape


def write_chunks(config: WorkerConfig, file: Path, chunks: Sequence[Chunk]) -> None:
    """Write chunks that have one schema."""
    with new_file(file) as stream:
        if not chunks[0].stream:
            write_lines(stream, (line for chunk in chunks for line in _numbered(config, chunk)))
            return
        import pyarrow.parquet

        folder = str(chunks[0].file.absolute().parent)
        tables = [moved_table(config, c, folder).append_column(ROW, [c.numbers]) for c in chunks]
        pyarrow.parquet.write_table(pyarrow.concat_tables(tables), stream, compression="none")


def _numbered(config: WorkerConfig, chunk: Chunk) -> list[Line]:
    def change(record: Any, number: int) -> Any:
        record = moved(config, record, str(chunk.file.absolute().parent))
        return config.format.numbered(record, number)

    return changed_lines(chunk, change)


def as_schema_row(chunk: Chunk) -> Chunk:
    lines = [replace(line, before=b"") for line in chunk.lines]
    return replace(chunk, numbers=[SCHEMA_ROW] * len(chunk.numbers), lines=lines)


def stage(
    config: WorkerConfig, folder: Path, chunks: Sequence[Chunk], name: str = ""
) -> tuple[list[str], list[int]]:
    """Write a copy for each file that the chunks are from. Return the copies, and the rows' order.

    A framework that infers one schema for a job treats a row differently beside other rows.
    """
    groups: dict[Path, list[Chunk]] = {}
    for chunk in chunks:
        groups.setdefault(chunk.file, []).append(chunk)
    files = [folder / f"rows{at}{file.suffix}" for at, file in enumerate(groups)]
    files[0] = folder / name if name else files[0]
    for file, own in zip(files, groups.values(), strict=True):
        write_chunks(config, file, own)
    order = [number for own in groups.values() for part in own for number in part.numbers]
    return list(map(str, files)), order
