"""Stream a parquet file in small tables. pyarrow is imported late: not every target needs it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from pixelproof.audit.slimming import SlimGroup

_ROWS, _BYTES = 32, 4_000_000  # in one table, going by the row group's average row
Rows = tuple[list[int], Any]  # numbers, and their table
Wanted = range | set[int]  # numbers of rows


def end_of(wanted: Wanted) -> int:
    return wanted.stop if isinstance(wanted, range) else max(wanted, default=-1) + 1


def open_parquet(stream: Any, metadata: Any = None) -> Any:
    import pyarrow.parquet

    # Without a buffer size, a whole column of a row group is read at once.
    return pyarrow.parquet.ParquetFile(
        stream, metadata=metadata, buffer_size=1 << 20, pre_buffer=False
    )


def parquet_tables(file: Path, wanted: Wanted, limit: int, scratch: Path) -> Iterator[Rows]:
    """Yield the wanted rows with their numbers. A row over `limit` bytes comes alone, as None."""
    with file.open("rb") as stream:
        metadata, numbers, end = open_parquet(stream).metadata, range(0), end_of(wanted)
        for group in range(metadata.num_row_groups):
            numbers = range(numbers.stop, numbers.stop + metadata.row_group(group).num_rows)
            if not any(number in wanted for number in numbers):
                continue
            with SlimGroup(stream, metadata, group, scratch) as slim:
                start = numbers.start
                for table in _tables(open_parquet(slim, metadata), group):
                    chosen = [at for at in range(len(table)) if start + at in wanted]
                    if slim.columns:
                        found = _restored(table, chosen, limit, slim)
                    else:
                        found = _within(table, chosen, limit)
                    yield from (([start + at for at in own], rows) for own, rows in found)
                    start += len(table)
                    if start >= end:
                        return


def _tables(parquet: Any, group: int) -> Iterator[Any]:
    import pyarrow

    described = parquet.metadata.row_group(group)
    rows = max(1, min(_ROWS, _BYTES * described.num_rows // (described.total_byte_size + 1)))
    for batch in parquet.iter_batches(rows, row_groups=[group], use_threads=False):
        yield pyarrow.Table.from_batches([batch])


def _within(table: Any, chosen: list[int], limit: int) -> Iterator[Rows]:
    large = {at for at in chosen if table.nbytes > limit < table.slice(at, 1).nbytes}
    for is_large, run in groupby(chosen, large.__contains__):
        positions = list(run)
        if is_large:
            yield from (([at], None) for at in positions)
        else:
            yield positions, select(table, positions)


def _restored(table: Any, chosen: list[int], limit: int, slim: SlimGroup) -> Iterator[Rows]:
    names = [
        n for n in table.column_names if any(f"{c}.".startswith(f"{n}.") for c in slim.columns)
    ]
    for at in chosen:
        row = table.slice(at, 1)
        [record] = row.select(names).to_pylist()
        fits = row.nbytes + slim.size_of(record) <= limit
        yield [at], with_columns(row, [slim.restored(record)], names) if fits else None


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
    """Return the table with these columns made anew from the records, in their own types."""
    import pyarrow

    for name in names:
        at = table.schema.get_field_index(name)
        values = pyarrow.array([each[name] for each in records], table.field(at).type)
        table = table.set_column(at, table.field(at), values)
    return table
