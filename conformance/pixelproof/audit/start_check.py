"""Whether the job starts: the files must load whole and together, whatever our chunks are."""

import shutil
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from msgspec.structs import replace as changed

from pixelproof.api.data_format import Flaw
from pixelproof.api.errors import UsageError
from pixelproof.api.observation import Failure
from pixelproof.api.result import Finding
from pixelproof.api.traits import data_path_traits
from pixelproof.audit import own_class, reading
from pixelproof.audit.causes import CLASH, plain_finding
from pixelproof.audit.chunks import Chunk, Line, lines, new_file, write_lines
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.remote import REFUSAL
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.row_judge import ARRAY
from pixelproof.audit.schema_rows import SchemaRows
from pixelproof.audit.staged_copies import write_chunks
from pixelproof.audit.survey import Survey, differing_columns
from pixelproof.audit.tally import Tally
from pixelproof.audit.user_files import NEEDS_FILES

_BYTES_IN_A_TIME_OUT = 50_000_000
_FILES_CLASH = Flaw(
    "these files load apart, but not together",
    "Give their columns the same types. If they belong to different jobs, audit them apart.",
    only_explains=True,
)
_NO_FOLDER = Flaw(
    "the framework does not take this folder or pattern as data files",
    "List the files, or give the folder or pattern that it takes.",
)
_NO_LOAD = Flaw("the framework cannot load the file", "Write it again.", only_explains=True)
_serial = count()


def _distinct(surveys: list[Survey]) -> list[Survey]:
    """Let one parquet represent all that have its schema."""
    return list({s.schema if s.file.suffix == ".parquet" else s.file: s for s in surveys}.values())


@dataclass(frozen=True)
class StartCheck:
    """Loads copies of whole files, without the rows that are already known to stop the job."""

    config: WorkerConfig
    pool: WorkerPool
    tally: Tally

    def run(self, dataset: list[Survey], collective: Mapping[str, set[Path]]) -> None:
        """`collective` has the folders and patterns of a launch command, with their files."""
        for name, files in collective.items():
            surveys = _distinct([survey for survey in dataset if survey.file in files])
            if surveys and (failure := self._load(surveys, name=name)) and not self._fails(surveys):
                finding = self._finding(surveys, failure, _NO_FOLDER)
                self.tally.report(changed(finding, file=name, reference=""), "stops")
        groups = [dataset] if self.config.format.joins_files else [[survey] for survey in dataset]
        for surveys in map(_distinct, groups):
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
            columns = (c for s in surveys[:end] for c in differing_columns(s, surveys[end]))
            differences = "".join(f"{difference}. " for difference in columns)
            finding = self._finding(surveys, failure, _FILES_CLASH)
            finding = changed(finding, advice=differences + finding.advice)
            others = ", ".join(str(survey.file) for survey in surveys[:end][:5])
            where = {"file": str(surveys[end].file), "reference": f"beside {others}"}
            self.tally.report(changed(finding, **where), "stops")

    def _report_file(self, survey: Survey, failure: Failure) -> None:
        first_line = [line for chunk in survey.samples(self.config)[:1] for line in chunk.lines]
        is_array = survey.file.suffix == ".jsonl" and any(line.frame.head for line in first_line)
        flaw, reference = ARRAY if is_array else _NO_LOAD, ""
        if survey.file.suffix != ".parquet" and not self._fails([survey], rows=2):
            rows = range(survey.rows)
            first = bisect_left(rows, True, lo=2, key=lambda row: self._fails([survey], row + 1))
            flaw, reference = CLASH, f"row {first} is the first that clashes with those before it"
        finding = self._finding([survey], failure, flaw)
        self.tally.report(changed(finding, file=str(survey.file), reference=reference), "stops")

    def _finding(self, surveys: list[Survey], failure: Failure, flaw: Flaw) -> Finding:
        samples = [chunk for survey in surveys for chunk in survey.samples(self.config)]
        names = [survey.file.name for survey in surveys]
        return reading.failure_finding(self.config, failure, samples, names, flaw)

    def _fails(self, surveys: list[Survey], rows: int | None = None) -> bool:
        return self._load(surveys, rows) is not None

    def _load(
        self, surveys: list[Survey], rows: int | None = None, name: str = ""
    ) -> Failure | None:
        """Load copies of the files: one by one, or by a folder or a pattern like `name`."""
        is_folder = Path(name).expanduser().is_dir()
        folder = self.config.scratch / f"whole{next(_serial)}{Path(name).suffix * is_folder}"
        try:
            copies = [folder / f"rows{at}{survey.file.suffix}" for at, survey in enumerate(surveys)]
            pairs = zip(surveys, copies, strict=True)
            files = [copy for survey, copy in pairs if self._copy(survey, copy, rows)]
            if not files:
                return None
            timeout_factor = 4 + sum(path.stat().st_size for path in files) / _BYTES_IN_A_TIME_OUT
            if name:
                files = [folder if is_folder else folder / f"*{Path(name).suffix}"]
            failure = self.pool.ask(
                reading.load, self.config, [*map(str, files)], timeout_factor=timeout_factor
            )
            if failure and name:
                return replace(failure, summary=failure.summary.replace(str(files[0]), name))
            return failure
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
        own = (affected for affected in self.tally.affected if affected.file == str(survey.file))
        stopping = {affected.row for affected in own if affected.effect == "stops"}
        every = enumerate(islice(lines(survey.file, self.config.bounds.max_row_bytes), rows))
        kept = (line for number, line in every if line.text and number not in stopping)
        first = list(islice(kept, 2))
        # One line that is left of many is read by other code than the user's file.
        yield from first if len(first) == 2 or survey.rows == 1 else []
        yield from kept


def opens_in_own_class(config: WorkerConfig, pool: WorkerPool, file: Path, tally: Tally) -> bool:
    """Give a whole file to the user's own dataset class, and report if it raises."""
    if not (failure := pool.ask(own_class.open_file, config, file)):
        return True
    if REFUSAL in failure.traceback or NEEDS_FILES in failure.traceback:
        raise UsageError(f"{file}: your dataset class cannot open it here: {failure.summary}")
    flaw = Flaw("your dataset class cannot open the file", "Correct what it names.")
    finding = plain_finding(config, file, None, flaw, kind="crash", actual=failure.summary)
    tally.report(finding, "stops")
    return False


def check_path(
    config: WorkerConfig, pool: WorkerPool, valid: Chunk, schema_rows: SchemaRows
) -> Sequence[Finding]:
    """Copies have plain names. If the file's own path is awkward, try a valid row under it."""
    unusual = [part for part in valid.file.absolute().parent.parts if data_path_traits(part)]
    name = "/".join([*unusual[:1], valid.file.name])
    found = pool.check(config, valid, schema_rows, name).findings if data_path_traits(name) else []
    failing = (finding for finding in found if finding.status != "advisory")
    return [
        changed(finding, row=None, reference="", expected="the file's rows") for finding in failing
    ]
