"""The suite's findings: grouped by cause, ranked, and described as labelled lines."""

from dataclasses import dataclass

from pixelproof.api.result import HARMS, INPUTS, MET_BY, DefectNote, Finding, Run, Status, who_meets
from pixelproof.reports.inputs import input_lines
from pixelproof.reports.text import EXAMPLES, Pairs, filled

_RANK: dict[Status, int] = {"new": 0, "inherited": 1, "known": 2, "advisory": 3}
_HARM_BY_KIND = {"row-dropped": "lost-rows"} | dict.fromkeys(
    ("crash", "hang", "refused"), "loud-stop"
)
# Results store a harm in words, and earlier ones have other words for a crash.
_STORED_HARMS = {words: words for words in HARMS.values()} | {"a loud stop": HARMS["loud-stop"]}
# Of one cause's symptoms, a silent one makes the best example.
_SILENT_FIRST = ("wrong-image", "padded", "row-added", "row-dropped")
_OUTPUT_LINES = 16
_BY_BASE = {
    "new": "This change brings it: {} does not fail in this way.",
    "inherited": "{} fails in the same way, so this fails nothing.",
}


@dataclass(frozen=True)
class CauseGroup:
    """The findings of one cause, best example first."""

    status: Status
    heading: str
    findings: list[Finding]
    note: DefectNote | None = None

    @property
    def harm(self) -> str:
        """The harm in the catalogue, or else the worst that these kinds of finding imply."""
        if self.note and self.note.harm in _STORED_HARMS:
            return _STORED_HARMS[self.note.harm]
        harms = {_HARM_BY_KIND.get(finding.kind, "wrong-data") for finding in self.findings}
        return next(words for harm, words in HARMS.items() if harm in harms)

    @property
    def severity(self) -> int:
        """The place of its harm among all harms: 0 for the worst."""
        return [*HARMS.values()].index(self.harm)

    @property
    def rank(self) -> tuple[int, bool, int, int, int, int, str]:
        """New before known; then what every job meets before what takes a particular input."""
        note = self.note or DefectNote("")
        inputs = INPUTS.index(note.inputs if note.inputs in INPUTS else "ordinary")
        met_by = [*MET_BY].index(note.met_by) if note.met_by in MET_BY else 0
        reach = len({finding.surface for finding in self.findings})
        is_rare = note.met_by == "caller"
        return _RANK[self.status], is_rare, inputs, met_by, self.severity, -reach, self.heading

    @property
    def met_by(self) -> str:
        return who_meets(self.note) if self.note else ""

    @property
    def examples(self) -> list[Finding]:
        """One finding for each kind and input."""
        firsts = {(finding.kind, finding.traits): finding for finding in reversed(self.findings)}
        return [
            finding for finding in self.findings if firsts[finding.kind, finding.traits] is finding
        ][:EXAMPLES]

    @property
    def spread(self) -> str:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in self.findings))
        surfaces = ", ".join(dict.fromkeys(finding.surface for finding in self.findings))
        return f"{kinds} on {surfaces}"


def _heading(finding: Finding) -> str:
    if finding.raised_in:
        return f"{finding.exception} in {finding.raised_in}"
    return finding.known_id or finding.reason or f"{finding.kind}: {finding.cause}"


def _difference(finding: Finding) -> tuple[str, str]:
    """Return what keeps unrelated new findings with one heading apart."""
    if finding.status in ("known", "advisory") or finding.raised_in:
        return "", ""
    return finding.traits + finding.doubt, "" if finding.exception else finding.actual


def groups(run: Run) -> list[CauseGroup]:
    by_cause: dict[tuple[Status, str, tuple[str, str]], list[Finding]] = {}
    for finding in run.findings:
        key = finding.status, _heading(finding), _difference(finding)
        by_cause.setdefault(key, []).append(finding)
    found = [
        CauseGroup(
            status=status,
            heading=heading,
            findings=sorted(findings, key=_as_example),
            note=run.defects.get(findings[0].known_id or ""),
        )
        for (status, heading, _), findings in by_cause.items()
    ]
    return sorted(found, key=lambda group: group.rank)


def _as_example(finding: Finding) -> tuple[bool, int, int]:
    rows = len(finding.scenario.rows) if finding.scenario else 0
    return rows > 4, (*_SILENT_FIRST, finding.kind).index(finding.kind), len(finding.traits)


def facts(finding: Finding, run: Run) -> Pairs:
    """Describe a finding: its input, the framework's traceback if it is new, and traits last."""
    api = next((counts.api for counts in run.surfaces if counts.name == finding.surface), "")
    row = "the whole call" if finding.row is None else f"row {finding.row}"
    output = finding.output.splitlines()[-_OUTPUT_LINES:] if finding.status == "new" else []
    return filled(
        [
            *_lines("input", input_lines(finding)),
            *_lines("traceback" if finding.exception else "output", [f"| {e}" for e in output]),
            ("API", f"{api} ({finding.surface})"),
            ("where", ", ".join(filter(None, (row, finding.reference)))),
            ("expected", finding.expected),
            ("got", f"{finding.kind}: {finding.actual or finding.message}"),
            ("base", _on_base(finding, run.base)),
            ("note", finding.advice),
            ("replay", finding.replay),
            ("traits", finding.traits),
        ]
    )


def _on_base(finding: Finding, base: str) -> str:
    if finding.doubt:
        return f"We cannot tell whether this change brings it: {finding.doubt}."
    return _BY_BASE.get(finding.status, "").format(base) if base else ""


def _lines(label: str, lines: list[str]) -> Pairs:
    return [("" if at else label, line) for at, line in enumerate(lines)]


def background(group: CauseGroup) -> Pairs:
    """Describe a known defect, from its entry in the catalogue."""
    note = group.note
    if note is None:
        return []
    return filled(
        [
            ("defect", note.explanation),
            ("harm", _STORED_HARMS.get(note.harm, note.harm)),
            ("met by", group.met_by),
            ("component", note.owner),
            ("cause", note.cause),
            ("workaround", note.workaround),
            ("upstream", note.link),
            ("test", note.repro),
        ]
    )


def example_of(finding: Finding) -> str:
    """Describe a finding in one sentence."""
    first, *rows = input_lines(finding) or [finding.reference]
    given = f"{first} {'; '.join(rows)}".strip()
    outcome = f"{finding.kind}: {finding.actual or finding.message}"
    return f"{finding.surface}, given {given}, gives {outcome}" if given else outcome
