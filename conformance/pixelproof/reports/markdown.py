"""The outline as Markdown, for a step summary or a pull request."""

from collections.abc import Iterable, Iterator

from pixelproof.api.result import Result
from pixelproof.reports.markup import block as fenced
from pixelproof.reports.markup import escape, link, prose, table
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
from pixelproof.reports.ranking import COLUMNS, Ranked, Section
from pixelproof.reports.text import one_line, printable


def render(result: Result, audits: AuditParts = NO_AUDITS) -> str:
    summary = (
        f"- **{verdict.word or 'AUDIT'}** {escape(verdict.line)}"
        for verdict in (*verdicts(result), *audits.verdicts)
    )
    parts = "# pixelproof", "\n".join(summary), *_parts(outline(result, audits))
    return "\n\n".join(parts) + "\n"


def _parts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading(text):
                yield f"## {escape(text)}"
            case Notes(labelled):
                yield from (_note(label, text) for label, text in labelled if text)
            case Lines(lines) if lines:
                yield fenced("\n".join(map(one_line, lines)))
            case Table(cells):
                yield table([map(escape, row) for row in cells])
            case Section(heading, causes):
                yield f"## {escape(heading)}"
                yield table([COLUMNS, *map(_cells, causes)])
            case Folded(summary, inner):
                yield f"<details><summary>{escape(summary)}</summary>"
                yield from _parts(inner)
                yield "</details>"


def _note(label: str, text: str) -> str:
    first, _, rest = text.partition("\n") if label == "ERROR" else (text, "", "")
    line = f"**{label}** {escape(first)}" if label else escape(first)
    return f"{line}\n\n{fenced(printable(rest))}" if rest else line


def _cells(cause: Ranked) -> list[str]:
    group = cause.group
    name = link(cause.name, group.note.link if group.note else "")
    written = prose if group.note else escape  # only the catalogue's text has code spans
    where = f" In {escape(cause.seen_in)}." if cause.seen_in else ""
    return [
        name if group.status == "known" else f"**{group.status.upper()}** {name}",
        group.harm,
        escape(group.met_by),
        written(cause.what_happens) + where,
        written(cause.cause),
    ]
