"""The outline as plain text. What is folded comes only with `verbose`."""

import shutil
from collections.abc import Iterable, Iterator
from textwrap import wrap

from pixelproof.api.result import Result
from pixelproof.api.secrets import without_secrets
from pixelproof.reports.matrix import Cells
from pixelproof.reports.outline import (
    NO_AUDITS,
    AuditParts,
    Block,
    Folded,
    Heading,
    Lines,
    Notes,
    Table,
    outline,
)
from pixelproof.reports.overview import verdicts
from pixelproof.reports.ranking import Section
from pixelproof.reports.text import one_line, printable

_EXPLAINED = 3  # known defects of each section; the others get only their cause
_LONGEST_EXAMPLE = 300  # characters; a new finding comes again in full
_WIDTHS = 80, 160
_MORE = (
    "--verbose, --html and --markdown add each defect's input and workaround.",
    "`pixelproof repro ID` prints a short regression test for one.",
)


def render(result: Result, audits: AuditParts = NO_AUDITS, *, verbose: bool = False) -> str:
    result = without_secrets(result)
    summary = [one_line(str(verdict)) for verdict in (*verdicts(result), *audits.verdicts)]
    blocks = list(outline(result, audits))
    if not verbose and any(finding.known_id for run in result.runs for finding in run.findings):
        ends = [at + 1 for at, block in enumerate(blocks) if isinstance(block, Section)]
        blocks.insert(max(ends, default=0), Lines(_MORE if ends else ()))
    # A log is read from its end, so the verdicts come twice.
    paragraphs = summary, *_paragraphs(blocks, verbose=verbose), summary
    # Wrapping may have put anything at the start of a line.
    return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def _paragraphs(blocks: Iterable[Block], *, verbose: bool) -> Iterator[list[str]]:
    for block in blocks:
        match block:
            case Heading(text):
                yield [one_line(f"== {text}")]
            case Notes(labelled):
                yield [_note(label, text) for label, text in labelled if text]
            case Lines(lines):
                yield list(map(one_line, lines))
            case Table(cells):
                yield _aligned(cells)
            case Section():
                yield list(_section(block))
            case Folded(summary, inner) if verbose:
                yield from _paragraphs([Heading(summary), *inner], verbose=True)


def _note(label: str, text: str) -> str:
    return f"{label} {text if label == 'ERROR' else one_line(text)}".lstrip()


def _aligned(cells: Cells) -> list[str]:
    rows = [list(map(one_line, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]


def _section(section: Section) -> Iterator[str]:
    yield one_line(f"== {section.heading}")
    for at, cause in enumerate(section.causes):
        group, what = cause.group, cause.what_happens
        name = cause.name if group.status == "known" else f"{group.status.upper()} {cause.name}"
        met_by = f"; met by {group.met_by}" if group.met_by else ""
        where = f"; in {cause.seen_in}" if cause.seen_in else ""
        yield from _wrapped(f"{name}: {group.harm}{met_by}{where}", "")
        if group.status != "known" or at < _EXPLAINED or not cause.cause:
            is_long = len(what) > _LONGEST_EXAMPLE and not group.note
            yield from _wrapped(f"{what[:_LONGEST_EXAMPLE]} ..." if is_long else what, "    ")
        yield from _wrapped(cause.cause, "    ")


def _wrapped(text: str, indent: str) -> list[str]:
    width = min(max(shutil.get_terminal_size((120, 24)).columns, _WIDTHS[0]), _WIDTHS[1])
    return wrap(
        one_line(text),
        width,
        initial_indent=indent,
        subsequent_indent="    ",
        break_on_hyphens=False,
    )
