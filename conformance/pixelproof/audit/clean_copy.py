"""--write-clean: a copy of the dataset without the rows that failed."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from pixelproof.audit.chunks import Chunk, Line, chunks, new_file, write_lines
from pixelproof.audit.config import WorkerConfig
from pixelproof.audit.plan import Plan
from pixelproof.audit.rows import changed_lines, moved, moved_table
from pixelproof.model.audit import FAILING
from pixelproof.model.errors import UsageError
from pixelproof.model.result import Run
from pixelproof.reporting.audit_summary import jobs_of
from pixelproof.reporting.text import counted


def destinations(plan: Plan, folder: Path) -> dict[Path, Path]:
    """Name each file's copy, at its own place below the folder that the files share."""
    originals = {file: Path(os.path.abspath(file)) for file in plan.files}  # noqa: PTH100 - keeps links
    try:
        shared = os.path.commonpath([each.parent for each in originals.values()])
    except ValueError:
        raise UsageError("--write-clean takes files from one drive at a time") from None
    copies = {file: folder / path.relative_to(shared) for file, path in originals.items()}
    for copy in copies.values():
        if os.path.lexists(copy):
            raise UsageError(f"{copy}: exists, and --write-clean overwrites nothing")
        if not next(each for each in copy.absolute().parents if each.exists()).is_dir():
            raise UsageError(f"{copy}: cannot be written, since a file is in the way")
    return copies


def write_clean(plan: Plan, run: Run, folder: Path) -> list[str]:
    """Write the copies, or none of them. Return a line about each file."""
    failed = [each for job in jobs_of(run) for each in job.affected if each.effect in FAILING]
    if run.errors or not run.complete:
        raise UsageError("no clean copy was written, since the audit did not check all the rows")
    if whole := next((each for each in failed if each.row is None), None):
        raise UsageError(
            f"no clean copy was written, since leaving rows out does not mend {whole.file}: "
            f"{whole.cause}"
        )
    copies, said = destinations(plan, folder), []
    with ExitStack() as undo:
        for part in plan.parts:
            for survey in part.surveys:
                file, copy = survey.file, copies[survey.file]
                bad = {each.row for each in failed if each.file == str(file)}
                if len(bad) == survey.rows:  # no framework loads an empty file
                    said.append(f"{file}: no row is left, so it has no clean copy")
                    continue
                every = chunks(file, range(survey.rows), sys.maxsize, part.config.scratch)
                _write(part.config, copy, _without(bad, every), undo)
                said.append(f"{copy}: {counted(survey.rows - len(bad), 'row')} of {survey.rows:,}")
        undo.pop_all()
    return said


def _without(bad: set[int | None], every: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in every:
        if kept := [at for at, number in enumerate(chunk.numbers) if number not in bad]:
            yield chunk.take(kept)


def _way_back(copy: Path, original: Path) -> str:
    """Spell the original's folder as seen from the copy's."""
    there, here = original.absolute().parent.resolve(), copy.absolute().parent.resolve()
    return Path(os.path.relpath(there, here) if there.drive == here.drive else there).as_posix()


def _write(config: WorkerConfig, copy: Path, kept: Iterator[Chunk], undo: ExitStack) -> None:
    with new_file(copy) as stream, ExitStack() as stack:
        undo.callback(copy.unlink)
        if copy.suffix != ".parquet":
            write_lines(stream, (line for each in kept for line in _lines(config, each, copy)))
            return
        import pyarrow.parquet

        writer = None
        for chunk in kept:
            table = moved_table(config, chunk, _way_back(copy, chunk.file))
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(stream, table.schema)
            )
            writer.write_table(table)


def _lines(config: WorkerConfig, chunk: Chunk, copy: Path) -> list[Line]:
    folder = _way_back(copy, chunk.file)
    return changed_lines(chunk, lambda record, _: moved(config, record, folder))
