"""The Result as Markdown, for a step summary or a pull request."""

from collections.abc import Iterable, Iterator

from pixelproof.api.result import Result, Run, fails, is_audit
from pixelproof.audit.reports import rendering
from pixelproof.reports.changes import steps
from pixelproof.reports.groups import CauseGroup, groups
from pixelproof.reports.markup import block, escape, link, prose, table
from pixelproof.reports.matrix import Table, behaviour_table, law_table
from pixelproof.reports.overview import (
    COLUMNS,
    Ranked,
    libraries,
    notes,
    origin,
    ranking,
    verdicts,
)
from pixelproof.reports.terminal import in_full
from pixelproof.reports.text import printable, titles


def render(result: Result) -> str:
    named = list(zip(result.runs, titles(result.runs), strict=True))
    suites = [(run, name) for run, name in named if not is_audit(run)]
    parts = [
        "# pixelproof",
        "\n".join(f"- **{v.word or 'AUDIT'}** {escape(v.line)}" for v in verdicts(result)),
        *_changes(result),
        *(note for run, name in suites for note in _notes(run, f"{name}: " if named[1:] else "")),
    ]
    if rows := ranking(result):
        parts.append(table([COLUMNS, *map(_cells, rows)]))
    parts += (part for run, name in suites for part in _run(run, name))
    parts += (rendering.as_markdown(run, name) for run, name in named if is_audit(run))
    if behaviours := behaviour_table(result):
        parts.append(
            _folded("What each surface does with the same image", [_plain_table(behaviours)])
        )
    return "\n\n".join(parts) + "\n"


def _changes(result: Result) -> Iterator[str]:
    for step in steps(result):
        yield f"### {escape(step.heading)}"
        rows = [(each.word, escape(each.what), escape(each.example)) for each in step.changes]
        yield table([("", "what", "example"), *rows]) if rows else "No change in what both checked."


def _notes(run: Run, prefix: str) -> Iterator[str]:
    for label, text in notes(run):
        first, _, rest = text.partition("\n")
        yield f"**{label}** {escape(prefix + first)}"
        if rest:
            yield block(printable(rest))


def _cells(row: Ranked) -> list[str]:
    group = row.group
    name = link(row.name, group.note.link if group.note else "")
    what = prose(row.what_happens) if group.note else escape(row.what_happens)
    where = f" In {escape(row.seen_in)}." if row.seen_in else ""
    return [
        name if group.status == "known" else f"**{group.status.upper()}** {name}",
        group.harm,
        what + where,
        escape(row.owner),
        prose(row.workaround),
    ]


def _run(run: Run, name: str) -> Iterator[str]:
    yield f"## {escape(name)}"
    yield escape(". ".join(filter(None, (origin(run), libraries(run)))))
    failing = [group for group in groups(run) if fails(group.findings[0], run.strict)]
    others = [group for group in groups(run) if group not in failing]
    yield from (_group(group, run) for group in failing)
    if others:
        yield _folded("Findings that fail nothing", (_group(group, run) for group in others))
    yield _folded("Laws, by surface", [_plain_table(law_table(run))])


def _group(group: CauseGroup, run: Run) -> str:
    return block("\n".join(in_full(group, run)))


def _plain_table(rows: Table) -> str:
    return table([map(escape, row) for row in rows])


def _folded(summary: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])
