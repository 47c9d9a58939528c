"""Show pyarrow a row group whose large values lie in a scratch file, so that memory stays flat.

A writer puts 1,024 values into a page before it looks at the size, so a page of photos takes
hundreds of megabytes, which pyarrow holds twice. We stream such a page, leave a short token in the
place of each large value, and put the values back a row at a time.
"""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from pixelproof.audit.pages import CODECS, Page, decompressed, exactly, in_pieces, pages

LARGE_PAGE = 16_000_000
_LARGE_VALUE = 256


class _Patch(NamedTuple):
    original: range  # the bytes of a column in the file
    rewritten: range  # those that stand for them, in the file of pages


class SlimGroup(io.RawIOBase):
    """A parquet file, with the columns of one row group rewritten where they have large pages."""

    def __init__(self, file: IO[bytes], metadata: Any, group: int, scratch: Path) -> None:
        self._file, self._position, self._stack = file, 0, ExitStack()
        self._token = os.urandom(8).hex()
        self._patches: list[_Patch] = []
        self.columns: list[str] = []  # the paths of those that hold tokens
        self._values, self._pages = (
            self._stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
            for _ in range(2)
        )
        for at in range(metadata.num_columns):
            column = metadata.row_group(group).column(at)
            is_large = column.total_uncompressed_size > LARGE_PAGE
            if is_large and column.physical_type == "BYTE_ARRAY" and column.compression in CODECS:
                with suppress(ValueError):  # pyarrow reads it after all, or says what is wrong
                    self._rewrite(column, metadata.schema.column(at))

    def _rewrite(self, column: Any, described: Any) -> None:
        start = column.dictionary_page_offset or column.data_page_offset
        original = range(start, start + column.total_compressed_size)
        found = list(pages(self._file, original.start, original.stop))
        large = {page.start for page in found if page.size > LARGE_PAGE and page.is_plain}
        if not large:
            return
        levels = sum(
            1 for n in (described.max_repetition_level, described.max_definition_level) if n
        )
        begin = self._pages.seek(0, io.SEEK_END)
        for page in found:
            if page.start in large:
                self._pages.write(self._slim_page(page, CODECS[column.compression], levels))
            else:
                self._file.seek(page.start)
                self._pages.write(self._file.read(page.end - page.start))
        if self._pages.tell() - begin <= len(original):
            self._patches.append(_Patch(original, range(begin, self._pages.tell())))
            self.columns.append(described.path)

    def _slim_page(self, page: Page, codec: str | None, levels: int) -> bytes:
        import pyarrow

        codec = codec if page.is_compressed else None
        self._file.seek(page.body)
        bare = exactly(self._file, page.bare_levels)
        stream = decompressed(self._file, page.end - self._file.tell(), codec)
        # Levels, like values, stand after their lengths.
        body = b"".join(self._items(stream, kept=levels if page.has_compressed_levels else 0))
        stored = pyarrow.compress(body, codec, asbytes=True) if codec else body
        return page.header_for(len(bare) + len(body), len(bare) + len(stored)) + bare + stored

    def _items(self, stream: IO[bytes], kept: int) -> Iterator[bytes]:
        while prefix := stream.read(4):
            length = int.from_bytes(prefix, "little")
            if kept > 0 or length < _LARGE_VALUE:
                item = exactly(stream, length)
            else:
                item = f"{self._token} {self._values.tell()} {length}".encode()
                self._values.writelines(in_pieces(partial(exactly, stream), length))
            kept -= 1
            yield len(item).to_bytes(4, "little") + item

    def _span(self, value: Any) -> range | None:
        token = self._token if isinstance(value, str) else self._token.encode()
        if not (isinstance(value, str | bytes) and value[: len(token)] == token):
            return None
        start, length = map(int, value.split()[1:])
        return range(start, start + length)

    def size_of(self, value: Any) -> int:
        """Add up the bytes that the tokens in a value stand for."""
        if isinstance(value, dict | list | tuple):
            return sum(map(self.size_of, value.values() if isinstance(value, dict) else value))
        return len(self._span(value) or ())

    def restored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.restored(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.restored, value))
        if (span := self._span(value)) is None:
            return value
        self._values.seek(span.start)
        content = self._values.read(len(span))
        return content.decode() if isinstance(value, str) else content

    # What follows is the file that pyarrow sees. It stops at a column's last value, so the rest
    # of a column that has shrunk can be anything.

    def read(self, size: int = -1) -> bytes:
        start, self._position = self._position, self._position + size
        for patch in (each for each in self._patches if start in each.original):
            offset = start - patch.original.start
            self._pages.seek(patch.rewritten.start + offset)
            return self._pages.read(size).ljust(size, b"\0")
        self._file.seek(start)
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._stack.close()
        super().close()
