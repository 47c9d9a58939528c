"""The Result as plain text. Without `verbose`, a green run takes one screen."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from textwrap import wrap

from pixelproof.api.result import Finding, Result, Run, fails, is_audit
from pixelproof.api.secrets import without_secrets
from pixelproof.audit.reports import rendering
from pixelproof.reports.changes import steps
from pixelproof.reports.groups import CauseGroup, background, facts, groups
from pixelproof.reports.overview import Ranked, libraries, notes, origin, ranking, verdicts
from pixelproof.reports.text import labelled, one_line, printable, titles

_TABLE_LINES = 20  # for known defects; the rest are only named
_WIDTHS = 80, 160


def render(result: Result, *, verbose: bool = False) -> str:
    result = without_secrets(result)
    width = min(max(shutil.get_terminal_size((120, 24)).columns, _WIDTHS[0]), _WIDTHS[1])
    named = list(zip(result.runs, titles(result.runs), strict=True))
    suites = [(run, name) for run, name in named if not is_audit(run)]
    summary = [one_line(str(each)) for each in verdicts(result)]
    is_alone = len(named) == 1
    parts: list[Iterable[str]] = [
        [*summary, *(one_line(origin(run)) for run, _ in suites if is_alone)],
        _changes(result),
        (line for run, name in suites for line in _notes(run, "" if is_alone else f"{name}: ")),
        _table(ranking(result), width, verbose=verbose),
        *(part for run, name in suites for part in _details(run, name, is_alone, verbose=verbose)),
        *(rendering.as_text(run, name).splitlines() for run, name in named if is_audit(run)),
    ]
    blocks = [block for lines in parts if (block := "\n".join(lines))]
    # A log is read from its end. Wrapping may have put anything at the start of a line.
    return printable("\n\n".join([*blocks, "\n".join(summary)]))


def describe(finding: Finding, run: Run) -> list[str]:
    """Return the lines of one finding."""
    return labelled(facts(without_secrets(finding), run), "    ")


def _changes(result: Result) -> Iterator[str]:
    for step in steps(result):
        yield one_line(step.heading + (":" if step.changes else ": no change in what both checked"))
        for change in step.changes:
            yield one_line(f"  {change.word:<8}{change.what}")
            yield one_line(f"  {'':<8}{change.example}")


def _notes(run: Run, prefix: str) -> Iterator[str]:
    for label, text in notes(run):
        yield f"{label} {one_line(prefix)}{text if label == 'ERROR' else one_line(text)}"


def _table(rows: list[Ranked], width: int, *, verbose: bool) -> Iterator[str]:
    """Tabulate all new causes and the worst known ones, and name the others."""
    if not rows:
        return
    first = min(max(26, *(len(row.name) for row in rows)), 36)
    workaround = (width - first - 4) * 2 // 5
    widths = first, width - first - workaround - 4, workaround
    yield from _columns([["defect, harm, component"], ["what happens"], ["workaround"]], widths)
    room = _TABLE_LINES
    for at, row in enumerate(rows):
        lines = ["  ".join("-" * each for each in widths), *_columns(_cells(row), widths)]
        if row.group.status != "new" and not verbose:
            room -= len(lines)
            if room < 0:
                yield from _named(rows[at:], width)
                break
        yield from lines
    if any(row.group.note and row.group.note.repro for row in rows):
        yield "`pixelproof repro ID` prints a short regression test for a known defect."


def _cells(row: Ranked) -> list[list[str]]:
    name = row.name if row.group.status == "known" else f"{row.group.status.upper()} {row.name}"
    where = [f"In {row.seen_in}."] if row.seen_in else []
    what = row.what_happens if len(row.what_happens) < 300 else f"{row.what_happens[:290]} ..."
    return [[name, row.group.harm, row.owner], [what, *where], [row.workaround]]


def _columns(cells: list[list[str]], widths: tuple[int, ...]) -> Iterator[str]:
    wrapped = [
        [line for text in cell for line in wrap(one_line(text), width, break_on_hyphens=False)]
        for cell, width in zip(cells, widths, strict=True)
    ]
    for parts in zip_longest(*wrapped, fillvalue=""):
        yield "  ".join(map(str.ljust, parts, widths)).rstrip()


def _named(rows: list[Ranked], width: int) -> Iterator[str]:
    yield ""
    yield f"{len(rows)} more; --verbose, --html and --markdown give each in full."
    for harm, alike in groupby(rows, lambda row: row.group.harm):
        names = one_line(f"{harm}: {', '.join(row.name for row in alike)}")
        yield from wrap(names, width, subsequent_indent="    ", break_on_hyphens=False)


def _details(run: Run, name: str, is_alone: bool, *, verbose: bool) -> Iterator[Iterable[str]]:
    """Give in full what fails the run or was asked for by name; with `verbose`, everything."""
    shown = [
        group
        for group in groups(run)
        if verbose or run.replayed or fails(group.findings[0], run.strict)
    ]
    if not is_alone and (shown or verbose):
        yield [one_line(f"== {name}"), one_line(origin(run))]
    if verbose:
        yield [one_line(libraries(run))]
        yield _surfaces(run)
    yield from (in_full(group, run) for group in shown)


def _surfaces(run: Run) -> Iterator[str]:
    if not run.surfaces:
        return
    width = max(len(each.name) for each in run.surfaces) + 2
    reasons = list(dict.fromkeys(why for each in run.surfaces for why in each.not_applicable))
    yield f"  {'surface':<{width}}{'rows':>8}{'images':>8}  not applicable (rows, by note)"
    for each in run.surfaces:
        aside = [
            f"{f'{count:,}' if each.rows else 'all'} [{reasons.index(reason) + 1}]"
            for reason, count in each.not_applicable.items()
        ]
        yield one_line(
            f"  {each.name:<{width}}{each.rows:>8,}{each.images:>8,}  {', '.join(aside)}"
        ).rstrip()
    for number, reason in enumerate(reasons, 1):
        yield one_line(f"  [{number}] {reason}")


def in_full(group: CauseGroup, run: Run) -> Iterator[str]:
    yield one_line(f"{group.status.upper()} {group.heading} ({group.spread})")
    yield from labelled(background(group), "    ")
    is_brief = not fails(group.findings[0], run.strict)
    for number, finding in enumerate(group.examples[: 1 if is_brief else None]):
        if number:
            yield "    --"
        yield from describe(finding, run)
