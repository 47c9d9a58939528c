"""An audit as plain text and as Markdown. audit.html is its part of the page."""

from collections.abc import Iterator

from pixelproof.api.result import Run
from pixelproof.audit.reports.summary import (
    Cause,
    causes,
    details,
    first_few,
    notes,
    settings_of,
    token_lines,
)
from pixelproof.reports.markup import block, escape, table
from pixelproof.reports.text import counted, labelled, one_line, printable

_HEADER = ("your job", "rows", "cause", "where")


def cause_table(found: list[Cause]) -> list[tuple[str, ...]]:
    def count(cause: Cause) -> str:
        return f"{len(cause.rows):,}" if any(each.row is not None for each in cause.rows) else ""

    return [_HEADER, *((each.outcome, count(each), each.heading, each.places) for each in found)]


def more_rows(cause: Cause) -> str:
    rest = len(cause.rows) - len(cause.examples)
    return f"and {counted(rest, 'more row')}; --table lists them all" if rest else ""


def _explanation(cause: Cause, indent: str = "") -> Iterator[str]:
    yield from labelled(cause.background, indent)
    for at, finding in enumerate(cause.examples):
        if at:
            yield f"{indent}--"
        yield from labelled(details(finding), indent)
    if more := more_rows(cause):
        yield indent + more


def as_text(run: Run, name: str) -> str:
    """Render all but the verdict, which ends the terminal's report."""
    found = causes(run)
    parts = [[one_line(f"Audit of {name}")]]
    if found:
        rows, lines = cause_table(found), []
        width = max(len(row[0]) for row in rows)
        for outcome, count, heading, places in rows:
            lines.append(one_line(f"  {outcome:<{width}} {count:>7}  {heading}"))
            if places != _HEADER[-1]:
                lines.append(one_line(f"{'':<{width + 14}}{places}"))
        parts.append(lines)
    parts.append([f"ERROR {printable(error)}" for error in first_few(run.errors, "error")])
    parts.append([one_line(f"NOTE {note}") for note in notes(run)])
    parts.append(list(map(one_line, token_lines(run))))
    parts += [
        [one_line(f"{each.outcome.upper()}: {each.heading}"), *_explanation(each, "    ")]
        for each in found
        if each.examples
    ]
    parts.append(labelled(settings_of(run, is_brief=True), "  "))
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def as_markdown(run: Run, name: str) -> str:
    found = causes(run)
    parts = [f"## Audit of {escape(name)}"]
    if found:
        parts.append(table([map(escape, row) for row in cause_table(found)]))
    parts += [f"**Error:** {escape(error)}" for error in run.errors]
    parts += [f"**Note:** {escape(note)}" for note in notes(run)]
    parts += map(escape, token_lines(run))
    for each in (each for each in found if each.examples):
        parts += [
            f"### {escape(f'{each.outcome}: {each.heading}')}",
            block("\n".join(_explanation(each))),
        ]
    return "\n\n".join([*parts, "### What was read", block("\n".join(labelled(settings_of(run))))])
