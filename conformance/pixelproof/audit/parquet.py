"""Read a parquet file in small tables. pyarrow is imported late: not every target needs it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

_ROWS, _BYTES = 32, 4_000_000  # in one table, estimated from the row group's average row
Rows = tuple[list[int], Any]  # row numbers, and their table
Wanted = range | set[int]  # row numbers


def end_of(wanted: Wanted) -> int:
    return wanted.stop if isinstance(wanted, range) else max(wanted, default=-1) + 1


def open_parquet(stream: Any) -> Any:
    import pyarrow.parquet

    # Without a buffer size, a whole column of a row group is read at once.
    return pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)


def parquet_tables(file: Path, wanted: Wanted, limit: int) -> Iterator[Rows]:
    """Yield the wanted rows with their numbers. A row over `limit` bytes comes alone, as None."""
    import pyarrow

    with file.open("rb") as stream:
        parquet, numbers, end = open_parquet(stream), range(0), end_of(wanted)
        for index in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(index)
            numbers = range(numbers.stop, numbers.stop + group.num_rows)
            if not any(number in wanted for number in numbers):
                continue
            size = max(1, min(_ROWS, _BYTES * group.num_rows // (group.total_byte_size + 1)))
            start = numbers.start
            for batch in parquet.iter_batches(size, row_groups=[index], use_threads=False):
                chosen = [at for at in range(len(batch)) if start + at in wanted]
                for positions, rows in _within(pyarrow.Table.from_batches([batch]), chosen, limit):
                    yield [start + at for at in positions], rows
                start += len(batch)
                if start >= end:
                    return


def _within(table: Any, chosen: list[int], limit: int) -> Iterator[Rows]:
    large = {at for at in chosen if table.nbytes > limit < table.slice(at, 1).nbytes}
    for is_large, run in groupby(chosen, large.__contains__):
        positions = list(run)
        if is_large:
            yield from (([at], None) for at in positions)
        else:
            yield positions, select(table, positions)


def select(table: Any, positions: Sequence[int]) -> Any:
    """Return rows of a table, by slices: `take` has no kernel for some column types."""
    import pyarrow

    if len(positions) == len(table):
        return table
    return pyarrow.concat_tables([table.slice(0, 0), *(table.slice(at, 1) for at in positions)])


def to_stream(table: Any) -> bytes:
    import pyarrow

    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def from_stream(stream: bytes) -> Any:
    import pyarrow

    return pyarrow.ipc.open_stream(stream).read_all()


def with_columns(table: Any, records: list[Any], names: Iterable[str]) -> Any:
    """Return the table with these columns rebuilt from the records, in their own types."""
    import pyarrow

    for name in names:
        at = table.schema.get_field_index(name)
        values = pyarrow.array([record[name] for record in records], table.field(at).type)
        table = table.set_column(at, table.field(at), values)
    return table
