"""Stream a data file in chunks that keep its schema, its encoding and its line endings."""

import codecs
import json
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pixelproof.model.errors import UsageError

_ROWS, _BYTES = 256, 32_000_000  # in one chunk, at most
_JUNK = codecs.BOM_UTF8 + b" \t\r\n"


@dataclass(frozen=True)
class Line:
    before: bytes  # a byte order mark or blank lines, which the framework should meet too
    text: bytes | None  # None if it is over the limit

    def parse(self) -> Any:
        return json.loads((self.text or b"").decode("utf-8"))


@dataclass(frozen=True)
class Chunk:
    file: Path
    numbers: list[int]  # of the rows, counted from 0 within the file
    rows: Any  # a list of lines, or a pyarrow Table

    def take(self, positions: list[int] | range) -> "Chunk":
        lines = isinstance(self.rows, list)
        rows = [self.rows[at] for at in positions] if lines else select(self.rows, positions)
        return replace(self, numbers=[self.numbers[at] for at in positions], rows=rows)


def select(table: Any, positions: Sequence[int]) -> Any:
    """Rows of a pyarrow Table, by slices: `take` has no kernel for some column types."""
    import pyarrow

    if len(positions) == len(table):
        return table
    return pyarrow.concat_tables([table.slice(0, 0), *(table.slice(at, 1) for at in positions)])


def survey(file: Path, required: list[tuple[str, ...]], limit: int) -> int:
    """Count the rows, and see that one column of each group in `required` is there."""
    try:
        if file.suffix == ".parquet":
            with _parquet(file) as parquet:
                count, columns = (
                    parquet.metadata.num_rows,
                    dict.fromkeys(parquet.schema_arrow.names),
                )
        else:
            count, columns = _survey_lines(file, required, limit)
    except (OSError, ValueError, NotImplementedError) as error:
        raise UsageError(f"{file}: cannot be read as {file.suffix[1:]}: {error}") from None
    if not count:
        raise UsageError(f"{file}: holds no rows")
    if missing := _missing(required, columns):
        present = (
            f"its columns are {', '.join(columns)}" if columns else "no line is a UTF-8 JSON object"
        )
        raise UsageError(f"{file}: has no column {' or '.join(map(repr, missing))}; {present}")
    return count


def _missing(required: list[tuple[str, ...]], columns: dict[str, None]) -> tuple[str, ...]:
    return next((group for group in required if not columns.keys() & group), ())


def _survey_lines(
    file: Path, required: list[tuple[str, ...]], limit: int
) -> tuple[int, dict[str, None]]:
    count, columns = 0, dict[str, None]()
    for line in _lines(file, limit):
        count += 1
        if _missing(required, columns):
            with suppress(ValueError, AttributeError, RecursionError):
                columns |= dict.fromkeys(line.parse().keys())
    return count, columns


def _parquet(file: Path) -> Any:
    import pyarrow.parquet

    # Without a buffer size, a whole column of a row group is read at once.
    return pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def _lines(file: Path, limit: int) -> Iterator[Line]:
    if file.suffix == ".json" and (items := _json_items(file)) is not None:
        yield from items
        return
    with file.open("rb") as stream:
        before = b""
        while text := stream.readline(limit + 1):
            row = text.lstrip(_JUNK)
            before += text[: len(text) - len(row)]
            if row:
                yield Line(before, row if len(text) <= limit else None)
                before = b""
            while text and not text.endswith(b"\n"):  # the rest of a line that is over the limit
                text = stream.readline(1 << 20)


def _json_items(file: Path) -> list[Line] | None:
    """A .json file is one value, so it is read whole. None if it is JSON lines after all."""
    content = file.read_bytes()
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise
    items = document.get("prompts", [document]) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("it holds no list of rows")
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    escaped = content.removeprefix(mark).isascii()
    texts = (
        json.dumps(item, ensure_ascii=escaped).encode("utf-8", "backslashreplace") for item in items
    )
    return [Line(b"" if at else mark, text + b"\n") for at, text in enumerate(texts)]


def chunks(file: Path, wanted: Container[int], limit: int) -> Iterator[Chunk]:
    try:
        yield from (
            _tables(file, wanted) if file.suffix == ".parquet" else _texts(file, wanted, limit)
        )
    except (OSError, ValueError, NotImplementedError) as error:
        raise UsageError(f"{file}: cannot be read to its end: {error}") from None


def _texts(file: Path, wanted: Container[int], limit: int) -> Iterator[Chunk]:
    chunk, size = Chunk(file, [], []), 0
    for number, line in enumerate(_lines(file, limit)):
        if number in wanted:
            chunk.numbers.append(number)
            chunk.rows.append(line)
            size += len(line.text or b"")
        if len(chunk.numbers) >= _ROWS or size >= _BYTES:
            yield chunk
            chunk, size = Chunk(file, [], []), 0
    if chunk.numbers:
        yield chunk


def _tables(file: Path, wanted: Container[int]) -> Iterator[Chunk]:
    import pyarrow

    numbers: list[int] = []
    batches, start = [], 0
    with _parquet(file) as parquet:
        for batch in parquet.iter_batches(batch_size=32, use_threads=False):
            if chosen := [at for at in range(len(batch)) if start + at in wanted]:
                numbers += [start + at for at in chosen]
                batches += select(pyarrow.Table.from_batches([batch]), chosen).to_batches()
            start += len(batch)
            last = start == parquet.metadata.num_rows
            if batches and (
                last or len(numbers) >= _ROWS or sum(b.nbytes for b in batches) >= _BYTES
            ):
                yield Chunk(file, numbers, pyarrow.Table.from_batches(batches))
                numbers, batches = [], []
