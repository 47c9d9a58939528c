"""An audit as plain text, as Markdown and as a part of the page."""

from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pixelproof.model.result import Run
from pixelproof.reporting.audit_summary import (
    Cause,
    Pairs,
    causes,
    details,
    echo,
    notes,
    token_lines,
)
from pixelproof.reporting.markup import block, escape, table
from pixelproof.reporting.text import counted, one_line, printable

_HEADER = ("your job", "rows", "cause", "where")


def _table(found: list[Cause]) -> list[tuple[str, ...]]:
    def count(cause: Cause) -> str:
        return f"{len(cause.rows):,}" if any(each.row is not None for each in cause.rows) else ""

    return [_HEADER, *((each.outcome, count(each), each.heading, each.places) for each in found)]


def _more(cause: Cause) -> str:
    rest = len(cause.rows) - len(cause.examples)
    return f"and {counted(rest, 'more row')}; --table lists them all" if rest else ""


def _labelled(pairs: Pairs, indent: str = "") -> list[str]:
    width = max([9, *(len(label) for label, _ in pairs)])
    return [one_line(f"{indent}{label:<{width}} {text}") for label, text in pairs]


def _explanation(cause: Cause, indent: str = "") -> Iterator[str]:
    yield from _labelled(cause.background, indent)
    for at, finding in enumerate(cause.examples):
        if at:
            yield f"{indent}--"
        yield from _labelled(details(finding), indent)
    if more := _more(cause):
        yield indent + more


def as_text(run: Run, name: str) -> str:
    """Render all but the verdict, which ends the terminal's report."""
    found = causes(run)
    parts = [[one_line(f"Audit of {name}")]]
    if found:
        rows, lines = _table(found), []
        width = max(len(row[0]) for row in rows)
        for outcome, count, heading, places in rows:
            lines.append(one_line(f"  {outcome:<{width}} {count:>7}  {heading}"))
            if places != _HEADER[-1]:
                lines.append(one_line(f"{'':<{width + 14}}{places}"))
        parts.append(lines)
    parts.append([f"ERROR {printable(error)}" for error in run.errors])
    parts.append([one_line(f"NOTE {note}") for note in notes(run)])
    parts.append(list(map(one_line, token_lines(run))))
    parts += [
        [one_line(f"{each.outcome.upper()}: {each.heading}"), *_explanation(each, "    ")]
        for each in found
        if each.examples
    ]
    parts.append(_labelled(echo(run), "  "))
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def as_markdown(run: Run, name: str) -> str:
    found = causes(run)
    parts = [f"## Audit of {escape(name)}"]
    if found:
        parts.append(table([map(escape, row) for row in _table(found)]))
    parts += [f"**Error:** {escape(error)}" for error in run.errors]
    parts += [f"**Note:** {escape(note)}" for note in notes(run)]
    parts += map(escape, token_lines(run))
    for each in (each for each in found if each.examples):
        parts += [
            f"### {escape(f'{each.outcome}: {each.heading}')}",
            block("\n".join(_explanation(each))),
        ]
    return "\n\n".join([*parts, "### What was read", block("\n".join(_labelled(echo(run))))])


def as_html(run: Run, name: str) -> Markup:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found = causes(run)
    page = environment.get_template("audit.html", globals={"details": details, "more": _more})
    return Markup(
        page.render(
            title=name,
            errors=run.errors,
            causes=found,
            table=_table(found),
            notes=notes(run),
            tokens=list(token_lines(run)),
            echo=echo(run),
        )
    )
