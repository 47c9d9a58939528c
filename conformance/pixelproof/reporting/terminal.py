"""The Result as plain text."""

from collections import Counter
from collections.abc import Iterator

from pixelproof.model.result import Finding, Result, Run, is_audit
from pixelproof.reporting.matrix import changes
from pixelproof.reporting.text import (
    CauseGroup,
    background,
    facts,
    groups,
    one_line,
    printable,
    title,
    verdict,
)


def render(result: Result) -> str:
    lines = [line for run in result.runs for line in _run(run)]
    return "\n".join([*lines, *summary(result)])


def summary(result: Result) -> list[str]:
    return [one_line(line) for line in (*changes(result), *map(verdict, result.runs))]


def describe(finding: Finding, run: Run) -> list[str]:
    """Spell a finding out, with the framework's own output if it is new."""
    lines = _labelled(facts(finding, run))
    if finding.status == "new" and finding.output and not is_audit(run):
        lines += [f"    | {line}" for line in printable(finding.output).splitlines()[-14:]]
    return lines


def _labelled(pairs: list[tuple[str, str]]) -> list[str]:
    return [f"    {label:<9} {one_line(text)}" for label, text in pairs]


def _run(run: Run) -> Iterator[str]:
    seeds = f", seed {', '.join(map(str, run.seeds))}" if run.seeds else ""
    yield one_line(f"{title(run)}, Python {run.python}, profile {run.profile}{seeds}")
    yield one_line(f"imported from {run.path or 'nowhere'}")
    yield ""
    yield from _surfaces(run)
    for group in groups(run):
        yield from _group(group, run)
    for each in run.fixed:
        advice = "remove its entry, or use --write-known" if each in run.stale else "thank you"
        yield one_line(
            f"{'STALE' if each in run.stale else 'FIXED'} {each} no longer reproduces: {advice}"
        )
    for error in run.errors:
        yield f"ERROR {printable(error)}"
    yield ""


def _surfaces(run: Run) -> Iterator[str]:
    if not run.surfaces:
        return
    width = max(len(each.name) for each in run.surfaces) + 2
    skipped = "unchecked" if is_audit(run) else "not applicable"
    reasons = list(sum((Counter(each.not_applicable) for each in run.surfaces), Counter[str]()))
    yield f"  {'surface':<{width}}{'rows':>8}{'images':>8}  {skipped} (rows, by note)"
    for each in run.surfaces:
        notes = [
            f"{count:,} [{reasons.index(reason) + 1}]"
            if each.rows
            else f"all [{reasons.index(reason) + 1}]"
            for reason, count in each.not_applicable.items()
        ]
        yield one_line(
            f"  {each.name:<{width}}{each.rows:>8,}{each.images:>8,}  {', '.join(notes)}"
        ).rstrip()
    for number, reason in enumerate(reasons, 1):
        yield one_line(f"  [{number}] {reason}")
    yield ""


def _group(group: CauseGroup, run: Run) -> Iterator[str]:
    yield one_line(f"{group.status.upper()} {group.heading} ({group.spread})")
    if group.status == "advisory" and not is_audit(run):
        return
    yield from _labelled(background(group, run))
    brief = group.status == "known" and not (run.strict or is_audit(run))
    shown = group.examples(run)[: 1 if brief else None]
    for number, finding in enumerate(shown):
        if number:
            yield "    --"
        yield from describe(finding, run)
    if is_audit(run) and len(group.findings) > len(shown):
        yield f"    and {len(group.findings) - len(shown):,} more, all listed by --json"
    yield ""
