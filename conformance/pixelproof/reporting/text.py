"""What the renderers share: safe text, and findings grouped by cause."""

import re
from collections import Counter
from dataclasses import dataclass

from pixelproof.model.result import Finding, Run, Status, install_command, is_audit

# Control characters, lone surrogates, line separators, and marks that reorder the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
EXAMPLES = 3
_RANK: dict[Status, int] = {"new": 0, "known": 1, "advisory": 2}
# Of one cause's symptoms, a silent one makes the best example.
_TELLING = ("wrong-image", "padded", "row-added", "row-dropped")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda hit: ascii(hit[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def title(run: Run) -> str:
    return f"{run.target} {run.version}".strip() + f" on {run.platform}"


@dataclass(frozen=True)
class CauseGroup:
    """The findings of one cause, best example first."""

    status: Status
    heading: str
    findings: list[Finding]

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    def examples(self, run: Run) -> list[Finding]:
        """Pick the first rows of an audit, or else one finding for each kind and input."""
        if is_audit(run):
            return self.findings[:EXAMPLES]
        firsts = {(each.kind, each.traits): each for each in reversed(self.findings)}
        return [each for each in self.findings if firsts[each.kind, each.traits] is each][:EXAMPLES]

    @property
    def spread(self) -> str:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in self.findings))
        surfaces = ", ".join(dict.fromkeys(finding.surface for finding in self.findings))
        return f"{kinds} on {surfaces}; seen {counted(self.count, 'time')}"


def _heading(finding: Finding) -> str:
    traits = f", with {finding.traits}" if finding.traits else ""
    return finding.known_id or finding.reason or f"{finding.kind}: {finding.cause}{traits}"


def _what_it_did(finding: Finding) -> str:
    """Tell unrelated new findings apart, where no line that raised does."""
    is_unexplained = finding.status == "new" and not (finding.exception or finding.file)
    return finding.actual if is_unexplained else ""


def groups(run: Run) -> list[CauseGroup]:
    by_cause: dict[tuple[Status, str, str], list[Finding]] = {}
    for finding in run.findings:
        key = finding.status, _heading(finding), _what_it_did(finding)
        by_cause.setdefault(key, []).append(finding)
    found = [
        CauseGroup(
            status, heading, findings if is_audit(run) else sorted(findings, key=_as_example)
        )
        for (status, heading, _), findings in by_cause.items()
    ]
    return sorted(found, key=lambda group: (_RANK[group.status], group.heading))


def _as_example(finding: Finding) -> tuple[bool, int, int]:
    rows = len(finding.scenario.rows) if finding.scenario else 0
    return rows > 4, (*_TELLING, finding.kind).index(finding.kind), len(finding.traits)


def facts(finding: Finding, run: Run) -> list[tuple[str, str]]:
    """Spell a finding as labelled lines."""
    api = next((each.api for each in run.surfaces if each.name == finding.surface), "")
    row = "the whole call" if finding.row is None else f"row {finding.row}"
    lines = [
        ("API", f"{api} ({finding.surface})"),
        (
            "input",
            ", ".join(filter(None, (finding.file, row, finding.reference or _inputs(finding)))),
        ),
        ("traits", finding.traits),
        ("expected", finding.expected),
        ("got", f"{finding.kind}: {finding.actual or finding.message}"),
        ("way round", finding.advice),
        ("replay", finding.replay),
    ]
    return [(label, text) for label, text in lines if text]


def _inputs(finding: Finding) -> str:
    rows = finding.scenario.rows if finding.scenario else ()
    spelled = [
        " + ".join("{} {}x{}".format(p.name, *p.size).strip() for p in row.images) or "text only"
        for row in rows[:4]
    ]
    return "; ".join(spelled) + (f"; {len(rows) - 4} more rows" if len(rows) > 4 else "")


def background(group: CauseGroup, run: Run) -> list[tuple[str, str]]:
    """Spell what the catalogue says of a known defect as labelled lines."""
    note = run.defects.get(group.findings[0].known_id or "")
    if note is None:
        return []
    lines = [
        ("defect", note.explanation),
        ("harm", f"{note.harm}, on {note.inputs} inputs" if note.inputs else note.harm),
        ("bug of", note.owner),
        ("cause", note.cause),
        ("upstream", note.link),
    ]
    return [(label, text) for label, text in lines if text]


def verdict(run: Run) -> str:
    """Sum a run up in one line."""
    statuses = Counter(group.status for group in groups(run))
    tally = [f"{statuses[status]} {status}" for status in _RANK]
    if is_audit(run):
        affected = {(each.file, each.row) for each in run.findings if each.status != "advisory"}
        tally = [f"{counted(len(affected), 'row')} dropped or damaged"]
        unchecked = sum(count for each in run.surfaces for count in each.not_applicable.values())
        if unchecked:
            tally.append(f"{unchecked:,} unchecked")
    if run.fixed:
        tally.append(f"{len(run.fixed)} fixed")
    if run.errors:
        tally.append(counted(len(run.errors), "error"))
    if not run.complete:
        tally.append("INCOMPLETE")
    images = counted(run.images_checked, "image")
    line = f"{title(run)}: {', '.join(tally)}; {images} compared in {run.seconds.total:.1f} s"
    if not_run := [each for each in run.surfaces if each.install]:
        command = install_command(package for each in not_run for package in each.install)
        line += f"; {counted(len(not_run), 'surface')} NOT RUN: {command}"
    return line
