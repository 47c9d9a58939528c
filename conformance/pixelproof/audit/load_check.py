"""Whether the job starts: the files must load whole and together, whatever our chunks are."""

import shutil
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from msgspec.structs import replace as changed

from pixelproof.audit import worker_tasks
from pixelproof.audit.causes import CLASH
from pixelproof.audit.chunks import Chunk, Line, lines, new_file, write_lines
from pixelproof.audit.config import WorkerConfig
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.staged_copies import write_chunks
from pixelproof.audit.survey import Survey
from pixelproof.audit.tally import Tally
from pixelproof.model.data_format import Flaw
from pixelproof.model.errors import UsageError
from pixelproof.model.observation import Failure
from pixelproof.model.result import Finding
from pixelproof.model.traits import data_path_traits

_MOST_SCHEMAS = 6  # that are staged beside each chunk
_BYTES_IN_A_TIME_OUT = 50_000_000
_FILES_CLASH = Flaw(
    "these files load apart, but not together",
    "Give their columns the same types. If they belong to different jobs, audit them apart.",
    only_explains=True,
)
_NO_LOAD = Flaw("the framework cannot load the file", "Write it again.", only_explains=True)
_serial = count()


def _schema(survey: Survey) -> Hashable:
    return survey.file.suffix, frozenset(survey.shapes)


@dataclass(frozen=True)
class Companions:
    """One row of each shape in the dataset, so that a chunk gets the schema that the job gets."""

    surveys: dict[Path, Survey]
    by_schema: dict[Hashable, list[Chunk]]

    def __call__(self, chunk: Chunk) -> list[Chunk]:
        survey = self.surveys.get(chunk.file)
        if survey is None:
            return []
        own = self.by_schema.get(_schema(survey), []) if len(survey.shapes) > 1 else []
        # `datasets` reads a file of one line by other code, as a single JSON value.
        twin = [chunk] if len(chunk.lines) == 1 < survey.rows else []
        others = (c for key, some in self.by_schema.items() if key != _schema(survey) for c in some)
        return [*twin, *(replace(each, file=chunk.file) for each in own), *others]


def companions_of(config: WorkerConfig, dataset: list[Survey], pool: WorkerPool) -> Companions:
    if not config.format.joins_files:
        return Companions({}, {})
    surveys = {each.file: each for each in dataset}
    distinct = {_schema(each): each for each in reversed(dataset)}
    if sum(len(each.shapes) for each in distinct.values()) < 2:
        return Companions(surveys, {})

    def opens(chunks: list[Chunk]) -> bool:
        return bool(chunks) and pool.ask(worker_tasks.opens, config, chunks) is True

    by_schema = {
        key: [each for each in survey.samples(config) if opens([each, each])]
        for key, survey in islice(reversed(distinct.items()), _MOST_SCHEMAS)
    }
    # Rows that clash are reported once, for the whole, and not in each chunk.
    together = [each for some in by_schema.values() for each in some]
    return Companions(surveys, by_schema if opens(together) else {})


@dataclass(frozen=True)
class StartCheck:
    """Loads copies of whole files, without the rows that are already known to stop the job."""

    config: WorkerConfig
    pool: WorkerPool
    tally: Tally

    def run(self, dataset: list[Survey]) -> None:
        groups = [dataset] if self.config.format.joins_files else [[each] for each in dataset]
        for group in groups:
            # One parquet represents all that have its schema.
            distinct = {_schema(s) if s.file.suffix == ".parquet" else s.file: s for s in group}
            surveys = list(distinct.values())
            failure = self._load(surveys)
            if failure and failure.ending == "hung":
                raise UsageError(f"{surveys[0].file}: did not load in time; raise --timeout")
            if failure:
                self._report_files(surveys, failure)

    def _report_files(self, surveys: list[Survey], failure: Failure) -> None:
        alone = [(s, self._load([s]) if len(surveys) > 1 else failure) for s in surveys]
        for survey, own in alone:
            if own:
                self._report_file(survey, own)
        if not any(own for _, own in alone):
            end = bisect_left(
                range(len(surveys)), True, key=lambda n: self._fails(surveys[: n + 1])
            )
            finding = self._finding(surveys, failure, _FILES_CLASH)
            others = ", ".join(str(each.file) for each in surveys[:end][:5])
            where = {"file": str(surveys[end].file), "reference": f"beside {others}"}
            self.tally.report(changed(finding, **where), "stops")

    def _report_file(self, survey: Survey, failure: Failure) -> None:
        flaw, reference = _NO_LOAD, ""
        if survey.file.suffix != ".parquet" and not self._fails([survey], rows=2):
            rows = range(survey.rows)
            first = bisect_left(rows, True, lo=2, key=lambda row: self._fails([survey], row + 1))
            flaw, reference = CLASH, f"row {first} is the first that clashes with those before it"
        finding = self._finding([survey], failure, flaw)
        self.tally.report(changed(finding, file=str(survey.file), reference=reference), "stops")

    def _finding(self, surveys: list[Survey], failure: Failure, flaw: Flaw) -> Finding:
        samples = [each for survey in surveys for each in survey.samples(self.config)]
        names = [survey.file.name for survey in surveys]
        return worker_tasks.failure_finding(self.config, failure, samples, names, flaw)

    def _fails(self, surveys: list[Survey], rows: int | None = None) -> bool:
        return self._load(surveys, rows) is not None

    def _load(self, surveys: list[Survey], rows: int | None = None) -> Failure | None:
        folder = self.config.scratch / f"whole{next(_serial)}"
        try:
            copies = [folder / f"rows{at}{each.file.suffix}" for at, each in enumerate(surveys)]
            pairs = zip(surveys, copies, strict=True)
            files = [copy for survey, copy in pairs if self._copy(survey, copy, rows)]
            if not files:
                return None
            timeout_factor = 4 + sum(each.stat().st_size for each in files) / _BYTES_IN_A_TIME_OUT
            return self.pool.ask(
                worker_tasks.load, self.config, [*map(str, files)], timeout_factor=timeout_factor
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _copy(self, survey: Survey, copy: Path, rows: int | None) -> bool:
        """Write the first rows, or for a parquet one row with its schema. Never an empty file."""
        if survey.file.suffix == ".parquet":
            samples = survey.samples(self.config)
            if samples:
                write_chunks(self.config, copy, samples)
            return bool(samples)
        with new_file(copy) as stream:
            write_lines(stream, self._lines(survey, rows))
        return copy.stat().st_size > 0

    def _lines(self, survey: Survey, rows: int | None) -> Iterator[Line]:
        own = (each for each in self.tally.affected if each.file == str(survey.file))
        stopping = {each.row for each in own if each.effect == "stops"}
        every = enumerate(islice(lines(survey.file, self.config.bounds.max_row_bytes), rows))
        kept = (line for number, line in every if line.text and number not in stopping)
        first = list(islice(kept, 2))
        # One line that is left of many is read by other code than the user's file.
        yield from first if len(first) == 2 or survey.rows == 1 else []
        yield from kept


def check_path(
    config: WorkerConfig, pool: WorkerPool, valid: Chunk, companions: Companions
) -> Sequence[Finding]:
    """Copies have plain names. If the file's own path is awkward, try a valid row under it."""
    unusual = [part for part in valid.file.absolute().parent.parts if data_path_traits(part)]
    name = "/".join([*unusual[:1], valid.file.name])
    found = pool.check(config, valid, companions, name).findings if data_path_traits(name) else []
    failing = (each for each in found if each.status != "advisory")
    return [changed(each, row=None, reference="", expected="the file's rows") for each in failing]
