"""--table: one flat line for each affected or unchecked row."""

import io
import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pixelproof.api.audit_result import AffectedRow
from pixelproof.api.errors import UsageError
from pixelproof.api.result import Finding, Run
from pixelproof.audit.codes import code_of
from pixelproof.audit.reports.summary import cause_of, jobs_of, worst_first
from pixelproof.audit.survey import survey
from pixelproof.known.output_files import check_writable
from pixelproof.reports.text import printable

_COLUMNS = (
    *("file", "row", "id", "effect", "cause", "other_causes", "kind", "known_id"),
    *("reference", "happens", "advice", "tokens", "code", "other_codes", "accepted"),
)
_FIRST_COLUMNS = 12  # that the table of every release has


def check_table(file: Path) -> None:
    if file.suffix not in (".jsonl", ".parquet"):
        raise UsageError(f"{file}: --table writes .jsonl or .parquet")
    if file.suffix == ".parquet" and not find_spec("pyarrow"):
        raise UsageError(f"{file}: install pyarrow to write parquet, or ask for .jsonl")
    check_writable(file)
    if file.is_file() and file.stat().st_size and not _is_table(file):
        raise UsageError(f"{file}: exists, and is not a table of pixelproof; choose another name")


def _is_table(file: Path) -> bool:
    try:
        columns = survey(file, sys.maxsize).columns
        return columns[:_FIRST_COLUMNS] == list(_COLUMNS[:_FIRST_COLUMNS])
    except UsageError:
        return False


def table_rows(run: Run) -> list[dict[str, Any]]:
    """Describe each row by its worst effect."""
    findings = {(finding.file, finding.row, cause_of(finding)): finding for finding in run.findings}
    by_row: dict[tuple[str, int | None], list[AffectedRow]] = {}
    for affected in (row for job in jobs_of(run) for row in job.affected):
        by_row.setdefault((affected.file, affected.row), []).append(affected)
    lines = []
    for file, row in sorted(by_row, key=lambda key: (key[0], key[1] is not None, key[1])):
        worst, *others = sorted(by_row[file, row], key=worst_first)
        finding = findings.get((file, row, worst.cause), Finding("", "", "advisory"))
        note = run.defects.get(worst.cause)
        values = (
            *(file, row, worst.id, worst.effect, note.explanation if note else worst.cause),
            *("; ".join(row.cause for row in others), finding.kind, finding.known_id),
            *(finding.reference, finding.actual, finding.advice, worst.tokens),
            *(code_of(worst.cause), " ".join(code_of(row.cause) for row in others), worst.accepted),
        )
        lines.append(dict(zip(_COLUMNS, values, strict=True)))
    return lines


def as_table(run: Run, suffix: str) -> bytes:
    rows = table_rows(run)
    if suffix == ".jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    import pyarrow.parquet

    def column(name: str) -> Any:
        values = [row[name] for row in rows]
        if name in ("row", "id", "tokens") and all(map(_is_int64, values)):
            return pyarrow.array(values, pyarrow.int64())
        if name == "accepted":
            return pyarrow.array(values, pyarrow.bool_())
        texts = [None if value is None else printable(str(value)) for value in values]
        return pyarrow.array(texts, pyarrow.string())

    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({name: column(name) for name in _COLUMNS}), stream)
    return stream.getvalue()


def _is_int64(value: object) -> bool:
    return value is None or (isinstance(value, int) and abs(value) < 2**63)
