"""The Result as Markdown, for a step summary or a pull request."""

import re
from collections.abc import Iterator

from pixelproof.model.result import Result, Run
from pixelproof.reporting.matrix import Table, behaviour_table, changes, law_table
from pixelproof.reporting.text import background, facts, groups, one_line, title, verdict


def escape(text: str) -> str:
    """Write special characters as entities, which mean nothing to Markdown or its tables."""
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)", lambda hit: f"&#{ord(hit[0])};", one_line(text))


def table(rows: Table) -> str:
    lines = ["| " + " | ".join(map(escape, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def block(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def render(result: Result) -> str:
    summary = [f"- {escape(line)}" for line in (*map(verdict, result.runs), *changes(result))]
    parts = ["# pixelproof", "\n".join(summary)]
    parts += [part for run in result.runs for part in _run(run)]
    if behaviours := behaviour_table(result):
        parts += ["## The same picture, everywhere", table(behaviours)]
    return "\n\n".join(parts) + "\n"


def _run(run: Run) -> Iterator[str]:
    yield f"## {escape(title(run))}"
    yield f"Imported from {escape(run.path or 'nowhere')}."
    for error in run.errors:
        yield f"**Error:** {escape(error)}"
    yield table(law_table(run))
    for each in run.fixed:
        word = "Stale" if each in run.stale else "Fixed"
        yield f"**{word}:** {escape(each)} no longer reproduces."
    found = groups(run)
    for group in (group for group in found if group.status != "advisory"):
        yield f"### {group.status}: {escape(group.heading)}"
        yield escape(group.spread)
        pairs = background(group, run) + facts(group.findings[0], run)
        yield block("\n".join(f"{label:<9} {one_line(text)}" for label, text in pairs))
    if advisory := [group for group in found if group.status == "advisory"]:
        yield "### advisory"
        yield "\n".join(f"- {escape(group.heading)} ({escape(group.spread)})" for group in advisory)
