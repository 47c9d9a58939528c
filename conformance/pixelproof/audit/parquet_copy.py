"""Write some rows of a parquet file with the original's types, codecs, metadata and row ids."""

import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from pixelproof.api.errors import UsageError
from pixelproof.audit.parquet import Rows, open_parquet

# Details of how a type was declared, which change no value.
_DECLARATION_KEYS = ("is_from_converted_type", "force_set_converted_type")
_PLAIN_INTEGERS = [{"Type": "Int", "bitWidth": bits, "isSigned": True} for bits in (32, 64)]


def writer_settings(file: Path) -> tuple[Any, dict[str, Any]]:
    """Return the schema and the writer's options for a copy. Raise if a type would change."""
    import pyarrow.parquet

    with file.open("rb") as stream:
        original = open_parquet(stream)
        described, schema = original.metadata, original.schema_arrow
    metadata = (schema.metadata or {}) | (described.metadata or {})
    schema = schema.with_metadata({k: v for k, v in metadata.items() if k != b"ARROW:schema"})
    old = list(described.schema)
    options: dict[str, Any] = {
        "use_deprecated_int96_timestamps": any(
            old_column.physical_type == "INT96" for old_column in old
        ),
        "use_compliant_nested_type": not any(".list.item" in old_column.path for old_column in old),
    }
    try:
        trial = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.Table.from_batches([], schema), trial, **options)
        new = list(open_parquet(trial).schema)
        for before, after in zip(old, new, strict=True):
            if _type_of(before) != _type_of(after):
                raise ValueError(f"the column {before.path} has the type {before.logical_type}")
        groups = map(described.row_group, range(described.num_row_groups))
        group = next(group for group in groups if group.num_rows)
        codecs = (group.column(at).compression for at in range(len(old)))
        options["compression"] = {
            column.path: codec.replace("UNCOMPRESSED", "NONE")
            for column, codec in zip(new, codecs, strict=True)
        }
        pyarrow.parquet.ParquetWriter(io.BytesIO(), schema, **options).close()
    except (ValueError, pyarrow.ArrowException) as error:
        raise UsageError(
            f"{file}: --write-clean cannot copy it unchanged with pyarrow: {error}. Use --table, "
            "and remove those rows with the program that wrote the file."
        ) from None
    return schema, options


def _type_of(column: Any) -> object:
    declared = json.loads(column.logical_type.to_json())
    if declared == {"Type": "None"} or declared in _PLAIN_INTEGERS:
        return column.physical_type
    return {key: value for key, value in declared.items() if key not in _DECLARATION_KEYS}


def write_parquet(stream: IO[bytes], file: Path, kept: Iterable[Rows], *, has_gaps: bool) -> None:
    """Write the kept rows of `file`. `has_gaps` says that the dataset loses some rows."""
    import pyarrow.parquet

    schema, options = writer_settings(file)
    schema, ids = _with_index_column(schema) if has_gaps else (schema, None)
    if ids:
        options["compression"][schema.names[-1]] = next(iter(options["compression"].values()))
    with pyarrow.parquet.ParquetWriter(stream, schema, **options) as writer:
        for numbers, table in kept:
            index = [pyarrow.array([ids[number] for number in numbers])] if ids else []
            writer.write_table(pyarrow.Table.from_arrays([*table.columns, *index], schema=schema))


def _with_index_column(schema: Any) -> tuple[Any, range | None]:
    """Turn a pandas RangeIndex into a column, as pandas does when a filter leaves gaps in it.

    Such an index is stored as its start and step alone, so a copy would renumber the rows.
    """
    import pyarrow

    pandas = schema.pandas_metadata or {}
    index = next(iter(pandas.get("index_columns", ())), None)
    if not isinstance(index, dict):
        return schema, None
    name = index["name"]
    field = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    pandas["index_columns"] = [field]
    pandas["columns"].append({"name": name, "field_name": field, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(pandas)}
    schema = schema.append(pyarrow.field(field, pyarrow.int64())).with_metadata(metadata)
    return schema, range(index["start"], index["stop"], index["step"])
