"""--write-clean: a copy of the dataset without the rows that failed."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Run
from pixelproof.audit.chunks import Chunk, Line, chunks, write_lines
from pixelproof.audit.file_plan import Plan
from pixelproof.audit.parquet_copy import write_parquet, writer_settings
from pixelproof.audit.references import changed_lines, check_movable, moved, moved_table
from pixelproof.audit.reports.summary import jobs_of
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.survey import Survey
from pixelproof.known.output_files import check_writable, draft_in, real_path
from pixelproof.reports.text import counted


def destinations(plan: Plan, folder: Path) -> dict[Path, Path]:
    """Return the path of each file's copy, below `folder`. Raise if one cannot be written."""
    originals = {file: Path(os.path.abspath(file)) for file in plan.files}  # noqa: PTH100 - keeps links
    try:
        shared = os.path.commonpath([path.parent for path in originals.values()])
    except ValueError:
        raise UsageError("--write-clean takes files from one drive at a time") from None
    copies = {file: folder / path.relative_to(shared) for file, path in originals.items()}
    check_writable(folder, folder=True)
    for file, copy in copies.items():
        if os.path.lexists(copy):
            raise UsageError(f"{copy}: exists, and --write-clean overwrites nothing")
        check_writable(copy)
        if file.suffix == ".parquet":
            writer_settings(file)
    return copies


def write_clean(plan: Plan, run: Run, folder: Path, why_not: str) -> list[str]:
    """Write all the copies, or none. Return a line about each file."""
    failed = _failed_rows(run, why_not)
    copies, lines = destinations(plan, folder), []
    with _published_together(folder) as drafts:
        for config, survey in ((part.config, s) for part in plan.parts for s in part.surveys):
            copy, bad = copies[survey.file], failed.get(str(survey.file), set())
            if len(bad) == survey.rows:  # no framework loads an empty file
                lines.append(f"{survey.file}: no row is left, so it has no clean copy")
                continue
            draft = drafts / copy.relative_to(folder)
            _write(config, survey, bad, draft, _way_back(copy, survey.file), has_gaps=bool(failed))
            lines.append(f"{copy}: {counted(survey.rows - len(bad), 'row')} of {survey.rows:,}")
    return lines


def _failed_rows(run: Run, why_not: str) -> dict[str, set[int]]:
    """Return the rows to leave out, by file. Raise if that would not fix the dataset."""
    refusal = "no clean copy was written, since"
    if why_not:
        raise UsageError(f"{refusal} {why_not}")
    failed: dict[str, set[int]] = {}
    for affected in (row for job in jobs_of(run) for row in job.affected if row.fails):
        if affected.row is None:
            raise UsageError(
                f"{refusal} leaving rows out does not fix {affected.file}: {affected.cause}"
            )
        failed.setdefault(affected.file, set()).add(affected.row)
    return failed


@contextmanager
def _published_together(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to write in. Its files move to `folder` once all are complete.

    A new folder appears by one rename, so a killed process leaves no part of a dataset.
    """
    folder = real_path(folder)
    is_new = not folder.exists()
    drafts = draft_in(folder.parent if is_new else folder)
    drafts.mkdir(parents=True)
    try:
        yield drafts
        if is_new:
            drafts.rename(folder)
            return
        with ExitStack() as undo:
            for draft in [path for path in drafts.rglob("*") if path.is_file()]:
                final = folder / draft.relative_to(drafts)
                final.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(draft.rename(final).unlink)
            undo.pop_all()
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _way_back(copy: Path, original: Path) -> str:
    """Return the path from the copy's folder to the original's."""
    there, here = real_path(original.absolute().parent), real_path(copy.absolute().parent)
    return Path(os.path.relpath(there, here) if there.drive == here.drive else there).as_posix()


def _write(
    config: WorkerConfig, survey: Survey, bad: set[int], path: Path, back: str, *, has_gaps: bool
) -> None:
    def kept() -> Iterator[Chunk]:
        for chunk in chunks(survey.file, range(survey.rows), sys.maxsize):
            if positions := [at for at, number in enumerate(chunk.numbers) if number not in bad]:
                chunk = chunk.take(positions)
                check_movable(config, chunk)
                yield chunk

    def lines(chunk: Chunk) -> list[Line]:
        return changed_lines(chunk, lambda record, _: moved(config, record, back))

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_in(path.parent)
    draft.touch(survey.file.stat().st_mode & 0o666 | 0o600)  # private data stays private
    with draft.open("wb") as stream:
        if path.suffix == ".parquet":
            tables = ((chunk.numbers, moved_table(config, chunk, back)) for chunk in kept())
            write_parquet(stream, survey.file, tables, has_gaps=has_gaps)
        else:
            write_lines(stream, (line for chunk in kept() for line in lines(chunk)))
    draft.rename(path)
