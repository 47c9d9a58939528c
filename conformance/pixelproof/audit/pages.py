"""The pages of a parquet column, read as streams. pyarrow can only read each one whole."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

_PIECE = 1 << 20
_WINDOW = 1 << 16  # how far back snappy's compressor looks
_STREAMED = {"ZSTD": "zstd", "GZIP": "gzip", "BROTLI": "brotli"}
CODECS = {"UNCOMPRESSED": None, "SNAPPY": "snappy", **_STREAMED}
_PLAIN = 0


class Page(NamedTuple):
    start: int
    body: int  # where the header ends
    header: dict[int, Any]  # by the field numbers of PageHeader in parquet.thrift
    rest_of_header: bytes  # after the type and the two sizes

    @property
    def size(self) -> int:
        return self.header[2]

    @property
    def end(self) -> int:
        return self.body + self.header[3]

    @property
    def is_plain(self) -> bool:
        """Whether each value stands whole after its length, as it does in a dictionary."""
        data, second = self.header.get(5, {}), self.header.get(8, {})
        return 7 in self.header or _PLAIN in (data.get(2), second.get(4))

    @property
    def has_compressed_levels(self) -> bool:
        return 5 in self.header

    @property
    def bare_levels(self) -> int:
        """The bytes before the compressed part, in the second version of data pages."""
        second = self.header.get(8, {})
        return second.get(5, 0) + second.get(6, 0)

    @property
    def is_compressed(self) -> bool:
        return self.header.get(8, {}).get(7, True)

    def header_for(self, size: int, stored: int) -> bytes:
        numbers = (self.header[1], size, stored)
        return b"".join(b"\x15" + _spelled(each << 1) for each in numbers) + self.rest_of_header


def pages(file: IO[bytes], start: int, end: int) -> Iterator[Page]:
    while start < end:
        file.seek(start)
        first = [(file.read(1), _varint(file) >> 1) for _ in range(3)]
        if any(tag != b"\x15" for tag, _ in first):
            raise ValueError("a page has no header")
        rest = file.tell()
        header = {at: number for at, (_, number) in enumerate(first, 1)} | _struct(file, 3)
        body = file.tell()
        file.seek(rest)
        page = Page(start, body, header, file.read(body - rest))
        yield page
        start = page.end


def exactly(stream: IO[bytes], count: int) -> bytes:
    content = stream.read(count)
    if len(content) != count:
        raise ValueError("a page is cut short")
    return content


def _varint(stream: IO[bytes]) -> int:
    number = shift = 0
    while True:
        [byte] = exactly(stream, 1)
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return number


def _spelled(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _spelled(number >> 7)


def _struct(stream: IO[bytes], field: int = 0) -> dict[int, Any]:
    """Read a struct in Thrift's compact protocol, with the types that a page's header has."""
    fields: dict[int, Any] = {}
    while tag := exactly(stream, 1)[0]:
        field, kind = field + (tag >> 4), tag & 15
        if kind in (1, 2):
            fields[field] = kind == 1
        elif kind in (4, 5, 6):
            fields[field] = _varint(stream) >> 1
        elif kind == 8:
            stream.seek(_varint(stream), io.SEEK_CUR)
        elif kind == 12:
            fields[field] = _struct(stream)
        else:
            raise ValueError("a page's header has a field of an unknown type")
    return fields


class _Pieces(io.RawIOBase):
    """An iterator of bytes, as a file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(self._piece))
        buffer[:count], self._piece = self._piece[:count], self._piece[count:]
        return count


def _as_file(pieces: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(pieces), _PIECE)


def in_pieces(read: Callable[[int], bytes], count: int) -> Iterator[bytes]:
    for start in range(0, count, _PIECE):
        yield read(min(_PIECE, count - start))


def decompressed(file: IO[bytes], count: int, codec: str | None) -> IO[bytes]:
    """Open the next `count` bytes of the file."""
    import pyarrow

    stored = _as_file(in_pieces(partial(exactly, file), count))
    if codec == "snappy":
        return _as_file(_unsnapped(stored))
    return pyarrow.CompressedInputStream(stored, codec) if codec else stored


def _unsnapped(stream: IO[bytes]) -> Iterator[bytes]:
    """Decode raw snappy, for which there is no streaming reader. It is parquet's usual codec."""
    _varint(stream)  # the length of the whole
    out = bytearray()
    while first := stream.read(1):
        kind, number = first[0] & 3, first[0] >> 2
        if kind == 0:  # literal bytes
            if number >= 60:
                number = int.from_bytes(stream.read(number - 59), "little")
            out += exactly(stream, number + 1)
        else:  # a copy of earlier bytes, which may run on into itself
            back = int.from_bytes(stream.read(1 << (kind - 1)), "little")
            length = number + 1
            if kind == 1:
                back, length = back + 256 * (number // 8), number % 8 + 4
            if not 0 < back <= len(out):
                raise ValueError("snappy refers to bytes that are gone")
            part = out[len(out) - back : len(out) - back + length]
            out += part if length <= back else (part * length)[:length]
        if len(out) > _PIECE:
            yield bytes(out[:-_WINDOW])
            del out[:-_WINDOW]
    yield bytes(out)
