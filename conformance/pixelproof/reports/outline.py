"""What a report in text says, in order. `terminal` and `markdown` only set these blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pixelproof.api.result import Finding, Result, Run, fails
from pixelproof.api.secrets import without_secrets
from pixelproof.reports.changes import Comparison, comparisons
from pixelproof.reports.groups import CauseGroup, background, facts, groups
from pixelproof.reports.matrix import Cells, behaviour_table, law_table
from pixelproof.reports.overview import Verdict, libraries, notes, origin, suites
from pixelproof.reports.ranking import Section, sections
from pixelproof.reports.text import labelled, one_line


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notes:
    """Sentences, each after its label if it has one. Only an error may have further lines."""

    labelled: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Lines:
    """Text whose columns and line ends matter."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    cells: Cells


@dataclass(frozen=True)
class Folded:
    """What a reader has to ask for: with a click, or with --verbose."""

    summary: str
    blocks: Sequence["Block"]


Block = Heading | Notes | Lines | Table | Folded | Section


@dataclass(frozen=True)
class AuditParts:
    """What the audits in a Result add to each report."""

    verdicts: Sequence[Verdict] = ()
    comparisons: Sequence[Comparison] = ()
    blocks: Sequence[Block] = ()
    html: str = ""


NO_AUDITS = AuditParts()


def outline(result: Result, audits: AuditParts) -> Iterator[Block]:
    """Yield all that comes after the verdicts."""
    runs, is_alone = suites(result), len(result.runs) == 1
    yield Notes([("", origin(run)) for run, _ in runs if is_alone])
    for comparison in (*comparisons(result), *audits.comparisons):
        yield Lines(list(_changes(comparison)))
    for run, name in runs:
        yield Notes(
            [(label, text if is_alone else f"{name}: {text}") for label, text in notes(run)]
        )
    yield from sections(result)
    for run, name in runs:
        yield from _details(run, "" if is_alone else name)
    yield from audits.blocks
    if behaviours := behaviour_table(result):
        yield Folded("What each surface does with the same image", [Table(behaviours)])


def describe(finding: Finding, run: Run) -> list[str]:
    """Return the lines of one finding."""
    return labelled(facts(without_secrets(finding), run), "    ")


def _changes(comparison: Comparison) -> Iterator[str]:
    yield comparison.heading + (":" if comparison.changes else ": no change in what both checked")
    for change in comparison.changes:
        yield f"  {change.word:<8}{change.what}"
        yield f"  {'':<8}{change.example}"


def _details(run: Run, name: str) -> Iterator[Block]:
    """Give in full what fails the run or was asked for by name, and fold the rest."""
    shown: list[Block] = []
    others: list[Block] = []
    for group in groups(run):
        is_shown = run.replayed or fails(group.findings[0], run.strict)
        (shown if is_shown else others).append(Lines(list(_in_full(group, run))))
    if name and shown:
        yield Heading(name)
    yield from shown
    where = f" in {name}" if name else ""
    if others:
        yield Folded(f"Findings that fail nothing{where}", others)
    about = Notes([("", origin(run) if name else ""), ("", libraries(run))])
    yield Folded(f"What was checked{where}", [about, Table(law_table(run)), _not_applicable(run)])


def _not_applicable(run: Run) -> Lines:
    surfaces: dict[str, list[str]] = {}
    for counts in run.surfaces:
        for reason, rows in counts.not_applicable.items():
            share = f"{rows:,}" if counts.rows else "all"
            surfaces.setdefault(reason, []).append(f"{counts.name} ({share})")
    lines = [f"  {reason}: {', '.join(names)}" for reason, names in surfaces.items()]
    return Lines(["Rows that were not applicable:", *lines] if lines else [])


def _in_full(group: CauseGroup, run: Run) -> Iterator[str]:
    yield one_line(f"{group.status.upper()} {group.heading} ({group.spread})")
    yield from labelled(background(group), "    ")
    is_brief = not fails(group.findings[0], run.strict)
    for number, finding in enumerate(group.examples[: 1 if is_brief else None]):
        if number:
            yield "    --"
        yield from describe(finding, run)
