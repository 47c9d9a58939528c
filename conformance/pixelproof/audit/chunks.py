"""Stream a data file's rows, and write some of them again with its schema and its line ends."""

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from pixelproof.api.errors import UsageError
from pixelproof.audit.parquet import Wanted, end_of, from_stream, parquet_tables, select, to_stream

_ROWS, _BYTES = 256, 16_000_000  # in one chunk, at most
_JUNK = codecs.BOM_UTF8 + b" \t\r\n"
READ_ERRORS = (OSError, ValueError, NotImplementedError, RecursionError)


class Frame(NamedTuple):
    """The bytes around and between the rows of a JSON array. JSON lines have nothing."""

    head: bytes = b""
    comma: bytes = b""
    tail: bytes = b""


@dataclass(frozen=True)
class Line:
    text: bytes | None  # None if it is over the limit
    before: bytes = b""  # a byte order mark or blank lines, which the framework should get too
    frame: Frame = Frame()  # noqa: RUF009 - it is immutable

    def parse(self) -> Any:
        return json.loads((self.text or b"").decode("utf-8"))

    def with_record(self, record: Any) -> "Line":
        """Return the line with another record, in its own escapes and line end."""
        old = self.text or b""
        text = json.dumps(record, ensure_ascii=old.isascii()).encode("utf-8", "backslashreplace")
        return replace(self, text=text + (old[len(old.rstrip(b"\r\n")) :] or b"\n"))


@dataclass(frozen=True)
class Chunk:
    """Some rows of one file: its lines, or a table as an Arrow stream, which pickles compactly."""

    file: Path
    numbers: list[int]  # counted from 0 within the file
    lines: Sequence[Line] = ()
    stream: bytes = b""
    is_too_large: bool = False  # it is one row over the byte limit, and is empty

    @property
    def table(self) -> Any:
        return from_stream(self.stream)

    def take(self, positions: Sequence[int]) -> "Chunk":
        if len(positions) == len(self.numbers):
            return self
        numbers = [self.numbers[at] for at in positions]
        if self.stream:
            return Chunk(self.file, numbers, stream=to_stream(select(self.table, positions)))
        return Chunk(self.file, numbers, [self.lines[at] for at in positions])


def chunks(file: Path, wanted: Wanted, limit: int) -> Iterator[Chunk]:
    """Yield the wanted rows in order. One of over `limit` bytes comes as an empty chunk."""
    try:
        if file.suffix == ".parquet":
            yield from _parquet_chunks(file, wanted, limit)
        else:
            yield from _text_chunks(file, wanted, limit)
    except READ_ERRORS as error:
        raise UsageError(f"{file}: cannot be read to its end: {error}") from None


def _text_chunks(file: Path, wanted: Wanted, limit: int) -> Iterator[Chunk]:
    pending: dict[int, Line] = {}
    size = 0
    for number, line in enumerate(islice(lines(file, limit), end_of(wanted))):
        if number not in wanted:
            continue
        if pending and (line.text is None or len(pending) >= _ROWS or size >= _BYTES):
            yield Chunk(file, list(pending), list(pending.values()))
            pending, size = {}, 0
        if line.text is None:
            yield Chunk(file, [number], is_too_large=True)
        else:
            pending[number] = line
            size += len(line.text)
    if pending:
        yield Chunk(file, list(pending), list(pending.values()))


def _parquet_chunks(file: Path, wanted: Wanted, limit: int) -> Iterator[Chunk]:
    import pyarrow

    numbers: list[int] = []
    pending: list[Any] = []
    size = 0
    for some, table in parquet_tables(file, wanted, limit):
        if pending and (table is None or len(numbers) >= _ROWS or size >= _BYTES):
            yield Chunk(file, numbers, stream=to_stream(pyarrow.concat_tables(pending)))
            numbers, pending, size = [], [], 0
        if table is None:
            yield Chunk(file, some, is_too_large=True)
        else:
            numbers += some
            pending.append(table)
            size += table.nbytes
    if pending:
        yield Chunk(file, numbers, stream=to_stream(pyarrow.concat_tables(pending)))


def lines(file: Path, limit: int) -> Iterator[Line]:
    """Yield the rows of a JSON or JSONL file. A blank line is none."""
    with file.open("rb") as start:
        is_array = start.read(64).lstrip(_JUNK).startswith(b"[")
    if (is_array or file.suffix == ".json") and (items := _json_items(file, limit)) is not None:
        yield from items
        return
    # Latin-1 keeps each byte as it is, and text mode knows all three line ends.
    with file.open(encoding="latin-1", newline="") as stream:
        before = b""
        while (text := _next_line(stream, limit)) != b"":
            if text is None:
                yield Line(None)
                continue
            row = text.lstrip(_JUNK)
            before += text[: len(text) - len(row)]
            if row:
                yield Line(row, before)
                before = b""


def _next_line(stream: IO[str], limit: int) -> bytes | None:
    """Read a line in pieces, so that one over the limit is never in memory whole."""
    pieces, size = [], 0
    while piece := stream.readline(1 << 20):
        size += len(piece)
        pieces.append(piece.encode("latin-1"))
        if size > limit:
            pieces.clear()
        if piece.endswith(("\n", "\r")):
            break
    return None if size > limit else b"".join(pieces)


def _json_items(file: Path, limit: int) -> list[Line] | None:
    """Read a .json file whole, as it is one value. Return None if it is JSON lines after all."""
    content = file.read_bytes()
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or file.suffix != ".json":
            return None
        raise
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    escaped = content.removeprefix(mark).isascii()

    def as_json(value: Any) -> bytes:
        return json.dumps(value, ensure_ascii=escaped).encode("utf-8", "backslashreplace")

    items, frame = document, Frame(mark + b"[", b",", b"]\n")
    if isinstance(document, dict) and isinstance(document.get("prompts"), list):
        items = document.pop("prompts")
        others = b", " + as_json(document)[1:] if document else b"}"
        frame = Frame(mark + b'{"prompts": [', b",", b"]" + others + b"\n")
    elif isinstance(document, dict):
        items = [document]
    if not isinstance(items, list):
        raise ValueError("it contains no list of rows")
    texts = (as_json(item) + b"\n" for item in items)
    return [Line(text if len(text) <= limit else None, frame=frame) for text in texts]


def new_file(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("xb")


def write_lines(stream: IO[bytes], rows: Iterable[Line]) -> None:
    """Write the rows as their file had them. A last line that lacked its end gets one."""
    frame = None
    for line in rows:
        text = line.text or b""
        stream.write(line.frame.head if frame is None else frame.comma)
        stream.writelines((line.before, text, b"" if text.endswith((b"\n", b"\r")) else b"\n"))
        frame = line.frame
    stream.write(frame.tail if frame else b"")
