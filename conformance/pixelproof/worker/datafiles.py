"""Store a job's rows in the data files that its scenario asks for."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixelproof.api.errors import UsageError
from pixelproof.api.job import Job, RowInput


def write_data(job: Job, record: Callable[[RowInput], dict[str, Any]]) -> list[str]:
    """Write `record(row)` for each row, and return the paths of the data files."""
    try:
        return _write_files(job, record)
    except Exception as error:  # the framework has not been called yet, and is not to blame
        raise UsageError(f"the data files cannot be written: {error!r}") from error


def _write_files(job: Job, record: Callable[[RowInput], dict[str, Any]]) -> list[str]:
    parquet = any(name.endswith(".parquet") for name in job.files)
    schema = schema_of(job, list(map(record, job.rows))) if parquet else None
    further = {name for row in job.rows for name in row.columns}
    for name, rows in {**job.files, **job.decoy_files}.items():
        own = [record(row) for row in rows]
        if schema is not None:
            content = as_parquet(own, _without(schema, further.difference(*own)))
        else:
            lines = [json.dumps(record, ensure_ascii=False) for record in own]
            lines = ["[", ",".join(lines), "]"] if name.endswith(".json") else lines
            content = (job.newline.join(lines) + job.newline).encode(job.encoding)
        path = Path(job.folder, name)
        # It exists when a job is asked twice, or when a decoy's name folds onto the real one.
        with suppress(FileExistsError, NotADirectoryError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
    paths = [Path(job.folder, name) for name in job.files]
    for path in paths:
        # A new time stamp gets a new entry in the datasets cache. On Windows the entry of an
        # earlier call may be half deleted, its files being still open.
        path.touch()
    return list(map(str, paths))


def schema_of(job: Job, every: list[dict[str, Any]]) -> Any:
    """Infer one schema from all the rows, which the files share as those of an export do."""
    import pyarrow

    keys = dict.fromkeys(key for record in every for key in record)
    schema = pyarrow.table({key: [record.get(key) for record in every] for key in keys}).schema
    if any(image.kind.startswith("hf-") for row in job.rows for image in row.images):
        import datasets

        features = datasets.Features.from_arrow_schema(schema)
        features["images"] = datasets.Sequence(datasets.Image())
        return features.arrow_schema
    return schema


def _without(schema: Any, names: set[str]) -> Any:
    for name in names:
        schema = schema.remove(schema.get_field_index(name))
    return schema


def as_parquet(own: list[dict[str, Any]], schema: Any) -> bytes:
    import pyarrow
    import pyarrow.parquet

    file = io.BytesIO()
    table = pyarrow.Table.from_pylist(own, schema)
    pyarrow.parquet.write_table(table, file, compression="none")
    return file.getvalue()
