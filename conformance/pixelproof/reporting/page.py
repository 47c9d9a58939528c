"""The Result as one self-contained HTML page."""

import html
from collections.abc import Iterator
from pathlib import Path

from pixelproof.core.result import Finding, Result, Run, is_audit
from pixelproof.reporting.matrix import Table, behaviour_table, changes, law_table
from pixelproof.reporting.text import (
    Group,
    background,
    counted,
    facts,
    groups,
    printable,
    title,
    verdict,
)  # fmt: skip

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_COLOURED = {"pass", "known", "new", "loads", "plain", "fails"}


def escape(text: str) -> str:
    return html.escape(printable(text))


def render(result: Result) -> str:
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"<title>pixelproof</title>\n<style>\n{style}</style>"
    )
    return "\n".join([head, *_body(result), "</html>\n"])


def _body(result: Result) -> Iterator[str]:
    yield '<h1>pixelproof</h1><p class="quiet">Does every row arrive, with its own pixels?</p>'
    links = (f'<a href="#run{n}">{escape(verdict(run))}</a>' for n, run in enumerate(result.runs))
    yield _list(list(links))
    if moved := list(changes(result)):
        yield "<h2>Between releases</h2>" + _list(list(map(escape, moved)))
    if suites := [run for run in result.runs if not is_audit(run)]:
        tables = "".join(_table(law_table(run), title(run)) for run in suites)
        yield f'<h2>Laws</h2><div class="tables">{tables}</div>'
    for number, run in enumerate(result.runs):
        yield f'<h2 id="run{number}">{escape(title(run))}</h2>'
        yield from _run(run)
    if behaviours := behaviour_table(result):
        yield f'<h2 id="behaviours">The same picture, everywhere</h2>{_table(behaviours)}'


def _list(items: list[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"


def _table(rows: Table, caption: str = "") -> str:
    def cell(text: str) -> str:
        word = text.partition(" ")[0]
        return f'<td class="{word if word in _COLOURED else ""}">{escape(text)}</td>'

    header = "".join(f"<th>{escape(text)}</th>" for text in rows[0])
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows[1:])
    content = f"<caption>{escape(caption)}</caption><tr>{header}</tr>{body}"
    return f'<div class="wide"><table>{content}</table></div>'


def _run(run: Run) -> Iterator[str]:
    origin = f"Imported from {run.path or 'nowhere'}; profile {run.profile}."
    yield f'<p class="quiet">{escape(origin)}</p>'
    for error in run.errors:
        yield f'<p class="error">{escape(error)}</p>'
    for each in run.fixed:
        badge = '"badge new">stale' if each in run.stale else '"badge pass">fixed'
        yield f"<p><span class={badge}</span> {escape(each)} no longer reproduces.</p>"
    for group in groups(run):
        yield _group(group, run)
    skipped = [
        escape(f"{each.name}: {reason} ({counted(count, 'row') if each.rows else 'all'})")
        for each in run.surfaces
        for reason, count in each.not_applicable.items()
    ]
    if skipped:
        heading = "Unchecked" if is_audit(run) else "Not applicable"
        yield f"<details><summary>{heading}</summary>{_list(skipped)}</details>"


def _group(group: Group, run: Run) -> str:
    examples = "".join(_example(each, run) for each in group.examples(run))
    opened = " open" * (group.status != "advisory" or is_audit(run))
    return (
        f'<details{opened}><summary><span class="badge {group.status}">{group.status}</span> '
        f'{escape(group.heading)} <span class="quiet">{escape(group.spread)}</span></summary>'
        f"{_pairs(background(group, run))}{examples}</details>"
    )


def _pairs(pairs: list[tuple[str, str]]) -> str:
    return (
        "<dl>"
        + "".join(f"<dt>{label}</dt><dd>{escape(text)}</dd>" for label, text in pairs)
        + "</dl>"
    )


def _example(finding: Finding, run: Run) -> str:
    pictures = finding.pictures
    shown = {"expected": pictures.expected, "came back": pictures.actual}
    shown |= {"difference": pictures.difference} if pictures.difference else {}
    figures = "".join(map(_figure, shown, shown.values())) if any(shown.values()) else ""
    output = f"<pre>{escape(finding.output)}</pre>" * bool(
        finding.output and finding.status == "new"
    )
    content = f'{_pairs(facts(finding, run))}<div class="pictures">{figures}</div>{output}'
    return f'<div class="example">{content}</div>'


def _figure(label: str, png: str) -> str:
    image = f'<img alt="{label}" src="data:image/png;base64,{escape(png)}">'
    picture = image if png else '<span class="nothing">nothing</span>'
    return f"<figure>{picture}<figcaption>{label}</figcaption></figure>"
