"""What an audit asks of its worker where a user's own dataset class decides what the rows are.

Such a class may look beside its file, or at all rows at once. So it gets no copies in chunks.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pixelproof.api.data_format import Flaw, RehearsalSample, Rehearsed, RemadeRow, Remake
from pixelproof.audit.causes import plain_finding
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.reading import leave_out, listening, reader_of
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.row_judge import RowJudge
from pixelproof.audit.sources import Unchecked
from pixelproof.audit.survey import survey
from pixelproof.audit.tally import Tally
from pixelproof.audit.user_files import owning_up
from pixelproof.audit.user_rows import UserRow, inspected_row, records_of, stored_row
from pixelproof.audit.user_traits import context_of
from pixelproof.worker.calls import METER
from pixelproof.worker.main_loop import however_long, step_done

LEFT_OUT = "your dataset class leaves the row out"
_LEFT_OUT = Flaw(LEFT_OUT, "If you do not intend that, correct the row or the class.")


@lru_cache(4)
def _opened(remake: Callable[[str, int], Remake], file: Path, limit: int) -> Remake:
    with however_long(), owning_up():
        return remake(str(file), survey(file, limit).rows)


def _remade_from(config: WorkerConfig, file: Path) -> Remake:
    return _opened(reader_of(config).remake, file, config.bounds.max_row_bytes)


def open_file(config: WorkerConfig, file: Path) -> None:
    """An exception is the answer."""
    _remade_from(config, file)


def check(config: WorkerConfig, chunk: Chunk) -> Tally:
    remade, METER.seconds = _remade_from(config, chunk.file), 0.0
    judge = RowJudge(config, reader_of(config), chunk.file, context_of([], [str(chunk.file)]))
    tally = judge.tally
    for number, record in zip(chunk.numbers, records_of(chunk), strict=True):
        id = UserRow(number, record, stored_row(config, record)).id
        try:
            with listening():
                _judge(config, judge, chunk.file, number, id, remade(number, record))
        except Unchecked as why:
            leave_out(config, tally, chunk.file, number, why, id)
        step_done()
    return replace(judge.finish(), taken=len(chunk.numbers), seconds=METER.seconds)


def _judge(
    config: WorkerConfig, judge: RowJudge, file: Path, number: int, id: Any, made: RemadeRow
) -> None:
    if made.trace is None and not made.unchecked:
        said = "the class makes nothing of it, with the length filter off"
        finding = plain_finding(
            config, file, number, _LEFT_OUT, kind="row-dropped", actual=said, status="advisory"
        )
        judge.tally.report(finding, "advisory", id)
        return
    if made.trace is None:
        raise Unchecked(made.unchecked)
    row = inspected_row(config, number, made.record, file)
    if row.unchecked:
        raise row.unchecked
    judge.judge(row, made.trace())


def rehearse(
    config: WorkerConfig,
    rows_by_file: dict[Path, int],
    places: list[tuple[Path, int]],
    tokens: dict[int, int],
    is_validation: bool,
) -> Mapping[int | None, Rehearsed]:
    """Run the user's job on these rows of the whole files. They are numbered by position."""
    run_job, files, counts = reader_of(config).rehearse, [*rows_by_file], [*rows_by_file.values()]
    assert run_job
    numbers = {sum(counts[: files.index(file)]) + row: at for at, (file, row) in enumerate(places)}
    sample = RehearsalSample(
        files=list(map(str, files)),
        tokens=tokens,
        numbers=numbers,
        is_validation=is_validation,
        allow_remote=config.bounds.allow_remote,
        scratch=config.scratch,
        file_rows=counts,
    )
    return run_job(sample)
