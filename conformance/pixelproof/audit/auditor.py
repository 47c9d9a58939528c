"""Stream the files to a worker on each core, check the dataset as a whole, and add it all up."""

import os
import platform
import random
import sys
import time
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate, islice
from pathlib import Path
from statistics import median
from typing import TypeVar

import psutil
from msgspec.structs import replace as changed

from pixelproof.api.audit_result import Audit, AuditedJob, DataFile, TokenCounts
from pixelproof.api.data_format import JobOptions
from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result, Run, Seconds, SurfaceCounts
from pixelproof.api.secrets import without_secrets
from pixelproof.audit.batch_check import BatchCheck, RowIndex
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.codes import with_code
from pixelproof.audit.file_plan import Part, Plan, plan_audit
from pixelproof.audit.job_check import JobCheck
from pixelproof.audit.parquet import Wanted
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.readers import formats_of
from pixelproof.audit.reading import Connected
from pixelproof.audit.rehearsal import Likenesses, Rehearsal
from pixelproof.audit.reports.summary import cause_of
from pixelproof.audit.request import Bounds, WorkerConfig
from pixelproof.audit.schema_rows import SchemaRows, schema_rows_of
from pixelproof.audit.start_check import StartCheck, check_path, opens_in_own_class
from pixelproof.audit.survey import Survey, checksum
from pixelproof.audit.tally import Tally
from pixelproof.frameworks import load_target
from pixelproof.known.defects import Defect, defects_of, fits_machine
from pixelproof.reports.progress import Progress
from pixelproof.reports.text import counted
from pixelproof.runner.identity import Identity
from pixelproof.runner.plan import catalogue_of
from pixelproof.runner.scratch import make_scratch, remove_scratch
from pixelproof.runner.to_finding import note_of
from pixelproof.staging.applicability import limits_of

T = TypeVar("T")
_FIRST_ROWS = 8  # are checked apart, to tell early how long the reward will take
_ROWS_WORTH_A_WORKER = 500  # each one has to import the framework


@contextmanager
def prepared(
    paths: list[Path], arguments: Namespace, outputs: Collection[Path]
) -> Iterator["Auditor"]:
    """Find the files and the settings. Nothing is checked before the auditor runs."""
    target = load_target(arguments.target)
    if not formats_of(target):
        raise UsageError(f"{target.name} declares no data format, so it cannot be audited")
    given = {name: value for name, value in vars(arguments).items() if value}
    options = JobOptions(**{f.name: given[f.name] for f in fields(JobOptions) if f.name in given})
    bounds = Bounds(**{f.name: given[f.name] for f in fields(Bounds) if f.name in given})
    with ExitStack() as stack:
        sys.path.insert(0, str(Path.cwd()))  # as `python -m` does; every worker takes it over
        stack.callback(sys.path.remove, sys.path[0])
        folders = make_scratch(arguments.scratch[:1])
        stack.callback(remove_scratch, folders)
        scratch = Path(folders[0])
        asked = WorkerConfig(arguments.target, 0, options, bounds, Path.cwd(), scratch)
        pool = WorkerPool(arguments.target, bounds, scratch, arguments.timeout)
        stack.callback(pool.close)
        yield Auditor(plan_audit(paths, asked, pool, outputs), pool, arguments)


@dataclass
class _PartAudit:
    part: Part
    config: WorkerConfig
    connected: Connected
    live: tuple[Defect, ...]  # on any surface of this release
    tally: Tally = field(default_factory=Tally)


class Auditor:
    def __init__(self, plan: Plan, pool: WorkerPool, arguments: Namespace) -> None:
        self.plan = plan
        self._pool, self._arguments = pool, arguments
        surveys = [survey for part in plan.parts for survey in part.surveys]
        self._all_rows = sum(survey.rows for survey in surveys)
        self._total = min(self._all_rows, arguments.sample or self._all_rows)
        self._wanted = _sample(surveys, self._total, arguments.seed)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._size = arguments.jobs or min(cores or 1, 1 + self._total // _ROWS_WORTH_A_WORKER)
        self._jobs: list[_PartAudit] = []
        self._has_read_all = False

    def run(self) -> Result:
        identity, errors, complete = self._pool.identity(), list(self.plan.errors), False
        target = load_target(self._arguments.target)
        defects = list(defects_of(target, catalogue_of([target]).defects))
        self._jobs = [self._connect(part, identity, defects) for part in self.plan.parts]
        self._pool.grow(self._size)
        threads = ThreadPoolExecutor(self._size)
        try:
            with closing(Progress("rows")) as progress:
                for job in self._jobs:
                    for dataset in filter(None, job.part.datasets):
                        self._check(job, dataset, threads, progress)
            self._accept()
            errors += self._reasons_not_to_pass()
            self._has_read_all, complete = not errors, True
            errors = errors or self._unaccepted()
        except KeyboardInterrupt:
            pass
        except UsageError as error:
            if not any(job.tally.taken for job in self._jobs):
                raise
            errors.append(str(error))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            self._pool.close()
            threads.shutdown()
        self._accept()  # also of an audit that was cut short
        run = identity.stamp(self._as_run(defects, complete, errors))
        secrets = (word for part in self.plan.parts for word in part.config.options.secrets)
        return without_secrets(Result([run]), (*self._arguments.overrides, *secrets))

    @property
    def why_no_copy(self) -> str:
        """Say why leaving the failed rows out would not give a sound dataset, if so."""
        if not self._has_read_all:
            return "the audit did not check all the rows"
        clashes = filter(None, (job.tally.batch_clash for job in self._jobs))
        return next((f"it would lose valid rows: {clashe}" for clashe in clashes), "")

    def _connect(self, part: Part, identity: Identity, defects: list[Defect]) -> _PartAudit:
        format, surface = part.config.format, part.config.surface
        if not identity.release.possibly(surface.versions):
            raise UsageError(
                f"{part.surveys[0].file}: such rows are read by {surface.api}, which needs "
                f"{part.config.target}{surface.versions}; this is {identity.version}"
            )
        names = {surface.name, *format.other_surfaces}
        live = tuple(
            d for d in defects if identity.release.possibly(d.versions) and fits_machine(d)
        )
        own = [defect for defect in live if names & set(defect.surfaces)]
        # No witness runs here, so of two defects that match, the narrower one is taken.
        own.sort(key=lambda defect: -len(defect.when.split()))
        limits = tuple(limits_of(self._pool.as_found(surface), identity.version))
        config = replace(part.config, defects=tuple(own), limits=limits)
        return _PartAudit(part, config, self._pool.connect(config), live)

    def _check(
        self,
        job: _PartAudit,
        dataset: list[Survey],
        threads: ThreadPoolExecutor,
        progress: Progress,
    ) -> None:
        config, pool, tally = job.config, self._pool, job.tally
        has_own_class = bool(config.options.dataset_class)
        if has_own_class and not all(
            opens_in_own_class(config, pool, s.file, tally) for s in dataset
        ):
            return
        schema_rows = schema_rows_of(config, dataset, pool)
        indexes: dict[Path | None, RowIndex] = {}
        first_valid: dict[Path, Chunk] = {}
        kept, is_validation = Likenesses(), dataset is not job.part.datasets[0]
        whole = JobCheck(replace(config, defects=job.live), job.connected.reader, tally, dataset)

        def check(chunk: Chunk) -> tuple[Chunk, Tally]:
            return chunk, pool.check(config, chunk, schema_rows)

        every = (
            c for survey in dataset for c in config.chunks(survey.file, self._wanted[survey.file])
        )
        chunks = _with_short_start(every) if config.options.has_launch_command else every
        for chunk, part in _in_order((threads.submit(check, c) for c in chunks), ahead=self._size):
            if part.reward_seconds and not tally.taken:
                seconds = median(part.reward_seconds) * self._total / self._size
                progress.say_if_long(seconds, f"your reward runs on {self._total:,} rows")
            if part.valid and chunk.file not in first_valid and not has_own_class:
                first_valid[chunk.file] = chunk.take([chunk.numbers.index(part.valid[0].number)])
                self._check_path(job, first_valid[chunk.file], schema_rows)
            if job.connected.can_batch:
                key = None if config.format.joins_files else chunk.file
                index = indexes.setdefault(key, RowIndex())
                index.add(chunk.file, part.valid, unique_ids=config.format.unique_ids)
            kept.add(chunk.file, part.kept)
            whole.add(part)
            tally.add(replace(part, valid=[], kept=[], reward_seconds=[]))
            progress.update(sum(job.tally.taken for job in self._jobs), self._total)
        if job.connected.can_load:
            StartCheck(config, pool, tally).run(dataset, self.plan.collective)
        for index in indexes.values():
            BatchCheck(config, pool, tally).run(index)
        if not is_validation:
            whole.check_training()
            whole.check_budget()
        Rehearsal(config, pool, tally, schema_rows, dataset, is_validation, progress).run(kept)
        if is_validation:
            whole.check_validation()
        else:
            whole.check_forecasts()

    def _check_path(self, job: _PartAudit, valid: Chunk, schema_rows: SchemaRows) -> None:
        for finding in check_path(job.config, self._pool, valid, schema_rows):
            job.tally.report(finding, "stops")

    def _accept(self) -> None:
        """Give each affected row its code. The finding of an accepted one no longer fails."""
        for tally in (job.tally for job in self._jobs):
            tally.affected = [with_code(row, self._arguments.accept) for row in tally.affected]
            accepted = {(row.file, row.row, row.cause) for row in tally.affected if row.accepted}
            accepted -= {(row.file, row.row, row.cause) for row in tally.affected if row.fails}
            tally.findings = [
                changed(finding, status="advisory")
                if (finding.file, finding.row, cause_of(finding)) in accepted
                else finding
                for finding in tally.findings
            ]

    def _reasons_not_to_pass(self) -> list[str]:
        """Say why an audit without a finding does not pass."""
        tallies = [job.tally for job in self._jobs]
        affected = [affected for tally in tallies for affected in tally.affected]
        why = "; ".join(dict.fromkeys(row.cause for row in affected))
        if any(row.fails for row in affected):
            return []
        if not any(tally.rows for tally in tallies):
            return [f"no row could be checked: {why}"]
        referring = next(filter(None, (tally.refers_to_images for tally in tallies)), "")
        if referring and not any(tally.images for tally in tallies):
            return [f"no image was compared, though the rows refer to some ({referring}): {why}"]
        return []

    def _unaccepted(self) -> list[str]:
        """Say that unchecked rows are all that keeps the audit from passing, if so."""
        affected = [affected for job in self._jobs for affected in job.tally.affected]
        unchecked = {
            (r.file, r.row) for r in affected if r.effect == "unchecked" and not r.accepted
        }
        is_accepted = self._arguments.accept_unchecked or self._arguments.sample
        if not unchecked or is_accepted or any(row.fails for row in affected):
            return []
        return [
            f"{counted(len(unchecked), 'row')} could not be checked; --accept-unchecked allows that"
        ]

    def _as_run(self, defects: list[Defect], complete: bool, errors: list[str]) -> Run:
        tallies = [job.tally for job in self._jobs]
        findings = [finding for tally in tallies for finding in tally.findings]
        shown = {finding.known_id for finding in findings}
        return Run(
            target=load_target(self._arguments.target).name,
            platform=sys.platform,
            python=platform.python_version(),
            profile="audit",
            strict=True,
            images_checked=sum(tally.images for tally in tallies),
            complete=complete,
            errors=errors,
            seconds=Seconds(
                total=time.time() - psutil.Process().create_time(),
                importing=self._pool.import_seconds,
                framework=sum(tally.seconds for tally in tallies),
            ),
            surfaces=list(map(_counts, self._jobs)),
            defects={defect.id: note_of(defect) for defect in defects if defect.id in shown},
            findings=findings,
            audit=Audit(list(map(self._described, self._jobs))),
        )

    def _unused_codes(self) -> Iterator[str]:
        affected = [affected for job in self._jobs for affected in job.tally.affected]
        for code in self._arguments.accept:
            own = [row for row in affected if row.code == code and row.effect != "advisory"]
            if not own:
                yield f"--accept {code}: no row fails for that cause."
            elif not all(row.accepted for row in own):
                yield f"--accept {code} does not cover a job that will not start, or will crash."

    def _described(self, job: _PartAudit) -> AuditedJob:
        reader, tally, arguments = job.connected.reader, job.tally, self._arguments
        settings = {"through": job.config.surface.api, **reader.settings}
        notes = [*reader.notes, *self._unused_codes()]
        if tally.rehearsed:
            settings["rehearsed"] = f"{counted(tally.rehearsed, 'row')}, up to their rewards"
        if self._total < self._all_rows:
            settings["sample"] = f"{self._total:,} rows, seed {arguments.seed}"
        elif arguments.seed and not arguments.sample:
            notes.append("--seed had no effect without --sample.")
        return AuditedJob(
            files=[
                DataFile(str(s.file), s.rows, checksum(s.file), str(s.file.resolve()))
                for s in job.part.surveys
            ],
            left_out=self.plan.left_out if job is self._jobs[0] else {},
            settings=settings,
            notes=notes,
            rows=tally.taken,
            affected=tally.affected,
            tokens=TokenCounts(
                rows_by_length=sorted((+tally.lengths).items()),
                longest=tally.longest[1],
                limit=reader.limit,
                default_limit=reader.default_limit,
                stand_in=reader.stand_in,
            ),
        )


def _counts(job: _PartAudit) -> SurfaceCounts:
    surface = job.config.surface
    unchecked = Counter(
        affected.cause for affected in job.tally.affected if affected.effect == "unchecked"
    )
    return SurfaceCounts(
        name=surface.name,
        api=surface.api,
        layer=surface.layer,
        rows=job.tally.rows,
        images=job.tally.images,
        not_applicable=dict(unchecked),
    )


def _with_short_start(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    for first in islice(chunks, 1):
        positions = range(len(first.numbers))
        yield from map(first.take, filter(None, (positions[:_FIRST_ROWS], positions[_FIRST_ROWS:])))
    yield from chunks


def _in_order(futures: Iterable[Future[T]], ahead: int) -> Iterator[T]:
    """Yield each result in turn, with at most `ahead` more chunks read meanwhile."""
    remaining = iter(futures)
    pending = deque(islice(remaining, ahead))
    while pending:
        pending.extend(islice(remaining, 1))
        while not pending[0].done():
            wait([pending[0]], timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
        yield pending.popleft().result()


def _sample(surveys: list[Survey], size: int, seed: int) -> dict[Path, Wanted]:
    """Choose the rows to check in each file."""
    *starts, total = accumulate((survey.rows for survey in surveys), initial=0)
    if size == total:
        return {survey.file: range(survey.rows) for survey in surveys}
    chosen = random.Random(seed).sample(range(total), size)
    return {
        survey.file: {number - start for number in chosen if 0 <= number - start < survey.rows}
        for start, survey in zip(starts, surveys, strict=True)
    }
