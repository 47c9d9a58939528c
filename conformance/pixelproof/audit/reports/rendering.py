"""What the audits in a Result add to each report. Their part of the page is in audit.html."""

from collections.abc import Iterator

from pixelproof.api.result import Result, Run, is_audit
from pixelproof.api.secrets import without_secrets
from pixelproof.audit.reports.before_and_after import audit_comparisons
from pixelproof.audit.reports.summary import (
    Cause,
    causes,
    details,
    first_few,
    notes,
    settings_of,
    token_lines,
    verdict,
)
from pixelproof.reports.matrix import Cells
from pixelproof.reports.outline import AuditParts, Block, Folded, Heading, Lines, Notes, Table
from pixelproof.reports.overview import Verdict
from pixelproof.reports.page import filled_in
from pixelproof.reports.text import counted, labelled, titles


def audit_parts(result: Result) -> AuditParts:
    result = without_secrets(result)
    named = zip(result.runs, titles(result.runs), strict=True)
    audits = [(run, name) for run, name in named if is_audit(run)]
    helpers = causes, cause_table, details, more_rows, notes, settings_of, token_lines
    return AuditParts(
        verdicts=[Verdict("", verdict(run, name)) for run, name in audits],
        comparisons=audit_comparisons(result),
        blocks=[block for run, name in audits for block in _blocks(run, name)],
        html=filled_in(__package__, "audit.html", helpers, audits=audits) if audits else "",
    )


def cause_table(found: list[Cause]) -> Cells:
    def count(cause: Cause) -> str:
        return f"{len(cause.rows):,}" if any(row.row is not None for row in cause.rows) else ""

    rows = (
        [cause.outcome, count(cause), cause.code, cause.heading, cause.places] for cause in found
    )
    return [["your job", "rows", "code", "cause", "where"], *rows]


def more_rows(cause: Cause) -> str:
    rest = len(cause.rows) - len(cause.examples)
    return f"and {counted(rest, 'more row')}; --table lists them all" if rest else ""


def _blocks(run: Run, name: str) -> Iterator[Block]:
    found = causes(run)
    yield Heading(f"Audit of {name}")
    if found:
        yield Table(cause_table(found))
    errors = first_few(run.errors, "error")
    yield Notes([("ERROR", error) for error in errors])
    yield Notes([("NOTE", note) for note in notes(run)])
    yield Notes([("", line) for line in token_lines(run)])
    yield from (Lines(list(_explanation(cause))) for cause in found if cause.examples)
    brief = settings_of(run, is_brief=True)
    yield Lines(labelled(brief, "  "))
    if brief != settings_of(run) or errors != run.errors:
        every_error = Notes([("ERROR", error) for error in run.errors if error not in errors])
        yield Folded("All that was read", [every_error, Lines(labelled(settings_of(run), "  "))])


def _explanation(cause: Cause) -> Iterator[str]:
    yield f"{cause.outcome.upper()}: {cause.heading}"
    yield from labelled(cause.background, "    ")
    for at, finding in enumerate(cause.examples):
        if at:
            yield "    --"
        yield from labelled(details(finding), "    ")
    if more := more_rows(cause):
        yield f"    {more}"
