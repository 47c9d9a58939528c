"""What an audit asks of its worker: send rows through the framework, and judge what comes back."""

import codecs
import io
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace as changed
from PIL import Image

from pixelproof.api.audit_result import AffectedRow
from pixelproof.api.data_format import (
    DataFormat,
    Flaw,
    JobOptions,
    Reader,
    RehearsalSample,
    Rehearsed,
    Staged,
    TracedRow,
)
from pixelproof.api.observation import Failure, Returned
from pixelproof.api.result import Finding
from pixelproof.api.secrets import remember
from pixelproof.audit import user_files
from pixelproof.audit.causes import explained, in_users_words, plain_finding
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.remote import allow_remote, refuse_remote
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.row_judge import RowJudge
from pixelproof.audit.sources import Missing, TooLarge, traits_of
from pixelproof.audit.staged_copies import SCHEMA_ROW, stage, write_chunks
from pixelproof.audit.tally import Tally
from pixelproof.audit.user_rows import UserRow, rows_of
from pixelproof.audit.user_traits import context_of, user_row_traits
from pixelproof.checks.rows import crash
from pixelproof.checks.truth import TrueRow, Truth
from pixelproof.worker.calls import METER
from pixelproof.worker.failures import failure_of
from pixelproof.worker.main_loop import step_done
from pixelproof.worker.network import keep_local

_PIXELS_AT_ONCE = 60_000_000  # keeps one request well inside its time-out


class Connected(NamedTuple):
    reader: Reader  # without its functions, which stay in the worker
    can_load: bool
    can_batch: bool
    seconds: float


@dataclass(frozen=True)
class FailedChunk:
    """The framework failed on several rows at once, so they must be tried in smaller groups."""

    failure: Failure | None  # None if it left out rows that cannot be told apart
    at_start: bool = False


@cache
def _reader(format: DataFormat, options: JobOptions) -> Reader:
    return format.connect(options)


def reader_of(config: WorkerConfig) -> Reader:
    return _reader(config.format, config.options)


def _enter(config: WorkerConfig) -> None:
    os.chdir(config.folder)  # relative references start there, as in training
    remember((*config.options.overrides, *config.options.secrets))
    keep_local(allow_remote if config.bounds.allow_remote else refuse_remote, own_servers_only=True)


def compose(spec: str, config: WorkerConfig) -> JobOptions | str:
    """Read a launch command. Return what is wrong with it, if this format cannot take it."""
    _enter(config)
    try:
        return config.format.compose(config.options) if config.format.compose else config.options
    except ValueError as error:
        return str(error)


def _unreadable(staged: Staged) -> list[Returned]:
    raise RuntimeError("only the worker can read")


def connect(spec: str, config: WorkerConfig) -> Connected:
    start = time.perf_counter()
    _enter(config)
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    reader = reader_of(config)
    if config.options.has_launch_command:  # only now, since a model may have been downloaded
        user_files.protect(config.scratch)
    plain = replace(reader, read=_unreadable, load=None, batch=None, rehearse=None, remake=None)
    return Connected(plain, bool(reader.load), bool(reader.batch), time.perf_counter() - start)


@contextmanager
def _staging_folder(config: WorkerConfig) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=config.scratch, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def listening() -> Iterator[io.StringIO]:
    said = io.StringIO()
    handler = logging.StreamHandler(said)
    logging.root.addHandler(handler)
    try:
        with redirect_stdout(said), redirect_stderr(said):
            yield said
    finally:
        logging.root.removeHandler(handler)


def check(config: WorkerConfig, chunks: Sequence[Chunk], name: str = "") -> Tally | FailedChunk:
    """Check a chunk among its schema rows: its first rows, as many as fit a budget of pixels."""
    [whole] = (chunk for chunk in chunks if chunk.numbers[0] != SCHEMA_ROW)
    tally, METER.seconds = Tally(), 0.0
    rows = {row.number: row for row in _within_budget(config, whole, tally)}
    if not rows:
        return tally
    chunk = whole.take([at for at, number in enumerate(whole.numbers) if number in rows])
    schema_rows = (chunk for chunk in chunks if chunk is not whole)
    all_rows = [*rows.values(), *(row for chunk in schema_rows for row in rows_of(config, chunk))]
    with _staging_folder(config) as folder, listening() as said:
        files, order = stage(config, folder, [chunk if c is whole else c for c in chunks], name)
        context = context_of(all_rows, files) | _marks_of(chunk)
        judge = RowJudge(config, reader_of(config), chunk.file, context)
        failed = _read(config, judge, _staged(files, rows.values()), order, rows, said)
    if failed:
        return failed
    judged = judge.finish()
    findings = [_as_original(finding, files[0], chunk.file) for finding in judged.findings]
    tally.add(replace(judged, findings=findings, seconds=METER.seconds))
    return tally


def _marks_of(chunk: Chunk) -> set[str]:
    first = chunk.lines[:1]
    marks = {"bom" for line in first if (line.frame.head + line.before).startswith(codecs.BOM_UTF8)}
    return marks | {"array" for line in first if line.frame.head and chunk.file.suffix == ".jsonl"}


def _as_original(finding: Finding, copy: str, file: Path) -> Finding:
    actual, message = (text.replace(copy, str(file)) for text in (finding.actual, finding.message))
    return changed(finding, actual=actual, message=message)


def _staged(files: list[str], rows: Iterable[UserRow]) -> Staged:
    rows = list(rows)
    sizes = {row.number: [source.size for source in row.images] for row in rows}
    return Staged(files, {row.number: row.record for row in rows}, sizes)


def _within_budget(config: WorkerConfig, chunk: Chunk, tally: Tally) -> Iterator[UserRow]:
    """Yield the rows to hand over, and note those that are not."""
    pixels = 0
    for row in rows_of(config, chunk):
        tally.taken += 1
        places = [*row.stored.images, *row.stored.videos]
        if not tally.refers_to_images and (places or row.unread_column):
            column = row.unread_column or places[0][0]
            tally.refers_to_images = f"{chunk.file}, row {row.number}, column {column!r}"
        if row.unchecked:
            leave_out(config, tally, chunk.file, row.number, row.unchecked, row.id)
            continue
        yield row
        pixels += sum(prod(source.size) for source in row.sources)
        pixels += sum(_PIXELS_AT_ONCE // 4 for source in row.sources if "video" in source.traits)
        if pixels > _PIXELS_AT_ONCE:
            return


def leave_out(
    config: WorkerConfig, tally: Tally, file: Path, number: int, why: Exception, id: Any = None
) -> None:
    if isinstance(why, TooLarge):
        flaw = Flaw(str(why), "Shrink the row, or raise that limit.")
        finding = plain_finding(
            config, file, number, flaw, kind="too-large", actual="not decoded", status="advisory"
        )
        tally.report(finding, "unchecked", id)
    elif isinstance(why, Missing):
        [source], said = why.args, "the job cannot train on the row, and may crash on it"
        finding = plain_finding(
            config,
            file,
            number,
            source.flaw,
            kind="row-dropped",
            actual=said,
            reference=source.reference,
        )
        tally.report(finding, "lost", id)
    else:
        tally.affected.append(AffectedRow(str(file), number, "unchecked", str(why), id))


def _read(
    config: WorkerConfig,
    judge: RowJudge,
    staged: Staged,
    order: list[int],
    rows: dict[int, UserRow],
    said: io.StringIO,
) -> FailedChunk | None:
    """Judge each row as it comes, and then those that never came."""
    waiting, by_position = dict(rows), False
    for traced in _outcomes(config, staged, order):
        if isinstance(traced, _Raised):
            if len(rows) > 1:
                return FailedChunk(failure_of(traced.error), traced.at_start)
            for number, row in waiting.items():
                error = TracedRow(Returned(number, error=traced.error))
                judge.judge(row, error, at_start=traced.at_start)
            return None
        number, row_back, by_position = traced
        if number in rows:
            judge.judge(rows[number], row_back)
            waiting.pop(number, None)
        step_done()
    # Positions are wrong once a row is missing. Output belongs only to a row that is alone.
    is_unclear = by_position or (len(waiting) > 1 and bool(said.getvalue().strip()))
    if waiting and len(rows) > 1 and is_unclear:
        return FailedChunk(None)
    for number, row in waiting.items():
        judge.judge(row, TracedRow(Returned(number, dropped=True), output=said.getvalue()))
    return None


@dataclass(frozen=True)
class _Raised:
    error: Exception
    at_start: bool


def _outcomes(
    config: WorkerConfig, staged: Staged, order: list[int]
) -> Iterator[tuple[int, TracedRow, bool] | _Raised]:
    """Yield each row, its number, and whether only its position gave that; or an exception."""
    at_start, positions = True, iter(order)
    try:
        rows = reader_of(config).read(staged)
        at_start = False
        for row in rows:
            traced = row if isinstance(row, TracedRow) else TracedRow(row)
            own, due = traced.returned.id, next(positions, SCHEMA_ROW)
            number = due if own is None else int(own)
            yield number, traced._replace(returned=traced.returned._replace(id=number)), own is None
    except Exception as error:
        yield _Raised(error, at_start)


def opens(config: WorkerConfig, chunks: Sequence[Chunk]) -> bool:
    """Whether the job would start on these rows, all of which we may hand over."""
    if any(row.unchecked for chunk in chunks for row in rows_of(config, chunk)):
        return False
    with _staging_folder(config) as folder:
        files, _ = stage(config, folder, [replace(c, numbers=[SCHEMA_ROW]) for c in chunks])
        reader_of(config).read(Staged(files, {}, {}))
    return True


def load(config: WorkerConfig, files: list[str]) -> None:
    """Open whole files as the job would. An exception is the answer."""
    load_files = reader_of(config).load
    assert load_files
    load_files(files)


def rehearse(
    config: WorkerConfig, files: list[list[Chunk]], tokens: dict[int, int], is_validation: bool
) -> Mapping[int | None, Rehearsed]:
    """Run the user's job on the chunks of these files."""
    run_job = reader_of(config).rehearse
    assert run_job
    with _staging_folder(config) as folder:
        staged = (stage(config, folder / str(at), chunks)[0] for at, chunks in enumerate(files))
        copies = [copy for some in staged for copy in some]
        numbers, is_online = {number: number for number in tokens}, config.bounds.allow_remote
        return run_job(
            RehearsalSample(copies, tokens, numbers, is_validation, is_online, config.scratch)
        )


def failure_finding(
    config: WorkerConfig, failure: Failure, chunks: Sequence[Chunk], files: list[str], flaw: Flaw
) -> Finding:
    """Explain a failure that no one row caused, from these rows of the files."""
    rows = [row for chunk in chunks for row in rows_of(config, chunk)]
    context = context_of(rows, files) - {"alone-in-shard"}
    traits = [
        user_row_traits(row, context) | own
        for row in rows
        for own in [*map(traits_of, row.images)] or [frozenset()]
    ]
    truth = Truth({0: TrueRow("", (), (*traits, context))}, [0])
    violation = replace(crash(failure, truth), row=None, expected="every row")
    return explained(config, in_users_words(violation), [flaw] if flaw.reason else [])


def check_batch(config: WorkerConfig, chunks: Sequence[Chunk]) -> Tally | FailedChunk:
    """Collate single rows as one batch. Their findings are numbered by position."""
    chunks = [replace(chunk, numbers=[at]) for at, chunk in enumerate(chunks)]
    rows = [row for chunk in chunks for row in rows_of(config, chunk)]
    reader = reader_of(config)
    assert reader.batch
    with _staging_folder(config) as folder:
        groups = [[chunk] for chunk in chunks] if config.format.joins_files else [chunks]
        files = [str(folder / f"rows{at}{group[0].file.suffix}") for at, group in enumerate(groups)]
        for file, group in zip(files, groups, strict=True):
            write_chunks(config, Path(file), group)
        try:
            returned = list(reader.batch(_staged(files, rows)))
        except Exception as error:
            return FailedChunk(failure_of(error))
    judge = RowJudge(config, reader, chunks[0].file, context_of(rows, files))
    for returned_row in returned:
        judge.judge(rows[returned_row.id or 0], TracedRow(returned_row))
    return judge.tally
