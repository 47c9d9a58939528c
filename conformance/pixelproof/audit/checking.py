"""In the worker: send a chunk through the framework, and judge its rows one at a time."""

import codecs
import locale
import os
import shutil
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace as changed
from PIL import Image

from pixelproof.audit import agentlightning, unirl, verl
from pixelproof.audit.evidence import CORRUPT, TooLarge, Unchecked, inspect, true_image
from pixelproof.audit.explain import CLASH, MALFORMED, NOT_JSON, advisories, explained
from pixelproof.audit.options import Options
from pixelproof.audit.reading import Chunk, Line, select
from pixelproof.audit.route import OVER_LIMIT, Parsed, Work, respelled
from pixelproof.catalogue.defects import Defect
from pixelproof.engine.findings import pictures_of
from pixelproof.judge.judgement import judge
from pixelproof.judge.rows import crash
from pixelproof.judge.truth import TrueRow, Truth
from pixelproof.judge.violation import Violation
from pixelproof.model.observation import Failure, Observation, ObservedRow
from pixelproof.model.result import Finding
from pixelproof.model.surface import Limit, Surface
from pixelproof.model.traits import data_path_traits
from pixelproof.reporting.text import EXAMPLES
from pixelproof.targets import load_target
from pixelproof.targets.verl.rl import ROW
from pixelproof.worker.calls import METER
from pixelproof.worker.failures import failure_of
from pixelproof.worker.observe import empty_caches, observed_row

ROUTES = {"verl": verl.ROUTE, "unirl": unirl.ROUTE, "agentlightning": agentlightning.ROUTE}
_PIXELS_AT_ONCE = 60_000_000  # keeps one request well inside its time-out
_pictured = Counter[object]()


@dataclass(frozen=True)
class WorkerConfig:
    """All that a worker is told, once the framework's version is known."""

    options: Options
    folder: str  # the user's working directory
    defects: list[Defect]
    limits: list[Limit]


@dataclass
class Checked:
    taken: int = 0  # rows of the chunk, from its start, that were dealt with
    rows: int = 0
    images: int = 0
    seconds: float = 0.0
    unchecked: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)


def surface_of(target: str) -> Surface:
    return next(
        each for each in load_target(target).surfaces if each.name == ROUTES[target].surface
    )


@cache
def _call(options: Options) -> Any:
    return ROUTES[options.target].connect(options)


def connect(spec: str, config: WorkerConfig) -> float:
    start = time.perf_counter()
    os.chdir(config.folder)  # relative references start there, as in training
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    _call(config.options)
    return time.perf_counter() - start


def check(config: WorkerConfig, chunk: Chunk, name: str) -> Checked | Failure:
    """A Failure if the framework fails as a whole on more than one row: then try fewer."""
    checked, METER.seconds = Checked(), 0.0
    rows = dict(_survey(config, chunk, checked))
    if not rows:
        return checked
    chunk = chunk.take([at for at, number in enumerate(chunk.numbers) if number in rows])
    folder = Path(tempfile.mkdtemp())
    try:
        work = Work(rows, _write(chunk, rows, folder / name))
        checker = RowChecker(config, chunk, work, checked)
        try:
            for returned in _call(config.options)(work):
                checker.judge(returned.id, observed_row(returned))
        except Exception as error:
            if len(rows) > 1:
                return failure_of(error)
            checker.judge(
                chunk.numbers[0], ObservedRow(chunk.numbers[0], failure=failure_of(error))
            )
        for number in sorted(rows.keys() - checker.judged):
            checker.judge(number, None)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        empty_caches()
    checked.seconds = METER.seconds
    return checked


def failure_of_chunk(failure: Failure, chunk: Chunk, target: str) -> Finding:
    """For a row on which the worker hung or died, or rows that fail only together."""
    first, last = chunk.numbers[0], chunk.numbers[-1]
    rows = dict.fromkeys(chunk.numbers, TrueRow("", (), (frozenset(),)))
    violation = replace(crash(failure, Truth(rows, chunk.numbers)), expected="every row")
    if first != last:
        violation = replace(violation, reference=f"rows {first} to {last}")
    finding = explained(violation, CLASH if first != last else "", surface_of(target), [], [])
    return changed(finding, file=str(chunk.file))


def _survey(config: WorkerConfig, chunk: Chunk, checked: Checked) -> Iterator[tuple[int, Parsed]]:
    """The rows to hand over, up to a budget of pixels. The others are counted as unchecked."""
    raw, pixels = chunk.rows if isinstance(chunk.rows, list) else chunk.rows.to_pylist(), 0
    for number, row in zip(chunk.numbers, raw, strict=True):
        if pixels > _PIXELS_AT_ONCE:
            return
        checked.taken += 1
        try:
            parsed = _inspected(_parsed(row, number, chunk.file, config.options), config.options)
        except Unchecked as why:
            checked.unchecked[str(why)] += 1
            if isinstance(why, TooLarge):
                checked.findings.append(_too_large(str(why), number, chunk, config.options))
        else:
            pixels += sum(each.size[0] * each.size[1] for each in parsed.sources)
            yield number, parsed


def _parsed(row: Any, number: int, file: Path, options: Options) -> Parsed:
    if isinstance(row, Line) and row.text is None:
        raise TooLarge("the row is over --max-row-bytes")
    try:
        record = row.parse() if isinstance(row, Line) else row
    except (ValueError, RecursionError):
        return Parsed(problem=NOT_JSON)
    try:
        return ROUTES[options.target].parse(record, number, file.absolute().parent, options)
    except (LookupError, TypeError, AttributeError):
        # It may name a remote image in a way that we did not understand, so it is not handed over.
        return Parsed(problem=MALFORMED)


def _inspected(row: Parsed, options: Options) -> Parsed:
    sources = [inspect(source, options) for source in row.sources]
    if sum(each.length for each in sources) > options.max_row_bytes:
        raise TooLarge("the row is over --max-row-bytes")
    if sum(each.size[0] * each.size[1] for each in sources) > options.max_pixels:
        raise TooLarge("the row is over --max-pixels")
    return replace(row, sources=sources)


def _too_large(reason: str, number: int, chunk: Chunk, options: Options) -> Finding:
    return Finding(
        ROUTES[options.target].surface,
        "too-large",
        "advisory",
        message=f"row {number}: {reason}",
        row=number,
        file=str(chunk.file),
        actual="not decoded",
        reason=reason,
        advice="Shrink the row, or raise that limit.",
    )


def _write(chunk: Chunk, rows: dict[int, Parsed], file: Path) -> Path:
    """The chunk as a file of the original's kind. Only the row numbers are new."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:
        if not isinstance(chunk.rows, list):
            import pyarrow.parquet

            sound = [at for at, n in enumerate(chunk.numbers) if rows[n].problem != MALFORMED]
            table = select(chunk.rows.append_column(ROW, [chunk.numbers]), sound)
            pyarrow.parquet.write_table(table, stream, compression="none")
            return file
        pairs = [(line, rows[n]) for n, line in zip(chunk.numbers, chunk.rows, strict=True)]
        texts = [
            b"" if row.problem == MALFORMED else respelled(line, row.record) for line, row in pairs
        ]
        if file.suffix == ".json":
            stream.write(chunk.rows[0].before + b"[" + b",".join(filter(None, texts)) + b"]")
        else:
            stream.writelines(
                line.before + text for (line, _), text in zip(pairs, texts, strict=True)
            )
    return file


class RowChecker:
    """Judges rows as they come back, so that only a few are ever decoded at once."""

    def __init__(self, config: WorkerConfig, chunk: Chunk, work: Work, checked: Checked) -> None:
        self._config, self._chunk, self._work, self._checked = config, chunk, work, checked
        self._route, self._surface = (
            ROUTES[config.options.target],
            surface_of(config.options.target),
        )
        self.judged: set[int] = set()
        sizes = {source.size for row in work.rows.values() for source in row.sources}
        holding = {
            "mixed-sizes": len(sizes) > 1,
            "any:image": bool(sizes),
            "alone-in-shard": len(work.rows) == 1,
            "legacy-locale": codecs.lookup(locale.getpreferredencoding(False)).name != "utf-8",
        }
        self._context = {trait for trait, holds in holding.items() if holds}
        self._context |= {f"container:{work.file.suffix[1:]}", *data_path_traits(str(work.file))}

    def judge(self, number: int, seen: ObservedRow | None) -> None:
        self.judged.add(number)
        parsed, output = self._work.rows[number], self._work.output.get(number, "")
        row = self._true_row(number, parsed)
        observation = Observation((seen,) if seen else (), output=output)
        judgement = judge(Truth({number: row}, [number]), observation, excuse_bad_rows=False)
        self._checked.rows += 1
        self._checked.images += judgement.images
        bad_file = next(
            (each.problem for each in parsed.sources if each.problem), CORRUPT if row.bad else ""
        )
        problem = OVER_LIMIT if output == OVER_LIMIT else bad_file or parsed.problem
        for violation in judgement.violations:
            violation = (
                replace(violation, expected="the row, with its images") if row.bad else violation
            )
            finding = explained(
                violation, problem, self._surface, self._config.defects, self._config.limits
            )
            self._record(finding, violation)
        for passed in judgement.passed.values():
            for finding, violation in advisories(number, passed, self._surface):
                self._record(finding, violation)

    def _true_row(self, number: int, parsed: Parsed) -> TrueRow:
        line = self._chunk.rows[0] if isinstance(self._chunk.rows, list) else None
        holding = {
            "bom": number == 0 and line is not None and codecs.BOM_UTF8 in line.before,
            "non-ascii": not parsed.text.isascii(),
            "many-images": len(parsed.sources) > 1,
        }
        context = frozenset(self._context | {trait for trait, holds in holding.items() if holds})
        images = tuple(true_image(source, self._route.resize, context) for source in parsed.sources)
        text_only = context | {"text-only", "blank:none", "blank:empty"}
        return TrueRow(parsed.text, images, tuple(image.traits for image in images) or (text_only,))

    def _record(self, finding: Finding, violation: Violation) -> None:
        cause = finding.known_id or finding.reason or (finding.kind, finding.cause)
        _pictured[cause] += 1
        pictures = pictures_of(violation) if _pictured[cause] <= EXAMPLES else finding.pictures
        self._checked.findings.append(
            changed(finding, file=str(self._chunk.file), pictures=pictures)
        )
