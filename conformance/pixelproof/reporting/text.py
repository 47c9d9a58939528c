"""What the renderers share: safe text, and findings grouped by cause."""

import re
from dataclasses import dataclass

from pixelproof.model.result import HARMS, DefectNote, Finding, Run, Status, is_audit
from pixelproof.model.scenario import PLAIN, PLAIN_SIZE, Row

# Control characters, lone surrogates, line separators, and marks that reorder the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What makes a line of a log a command to GitHub's or Azure's runner.
_RUNNER_COMMAND = re.compile(r"(?m)^[^\S\n]*::|##(?=(?:vso)?\[)")
EXAMPLES = 3
_RANK: dict[Status, int] = {"new": 0, "known": 1, "advisory": 2}
_HARM_BY_KIND = {"row-dropped": "lost-rows"} | dict.fromkeys(
    ("crash", "hang", "refused"), "loud-stop"
)
# Of one cause's symptoms, a silent one makes the best example.
_TELLING = ("wrong-image", "padded", "row-added", "row-dropped")


def printable(text: str) -> str:
    """Spell out whatever a terminal or a CI runner would obey."""
    shown = _UNPRINTABLE.sub(lambda hit: ascii(hit[0])[1:-1], text)
    return _RUNNER_COMMAND.sub(lambda hit: f"{hit[0][:-1]}\\x{ord(hit[0][-1]):02x}", shown)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def title(run: Run) -> str:
    commit = f" ({run.commit[:8]}{', dirty' if run.dirty else ''})" if run.commit else ""
    return f"{run.target} {run.version}".strip() + f"{commit} on {run.platform}"


def titles(runs: list[Run]) -> list[str]:
    """Give each run its title, with a number where different code has the same one."""
    plain = list(map(title, runs))
    return [
        f"{name}, run {plain[: at + 1].count(name)}" if plain.count(name) > 1 else name
        for at, name in enumerate(plain)
    ]


@dataclass(frozen=True)
class CauseGroup:
    """The findings of one cause, best example first."""

    status: Status
    heading: str
    findings: list[Finding]
    note: DefectNote | None = None

    @property
    def harm(self) -> str:
        """What the catalogue says, or else the worst that the kinds of finding mean."""
        if self.note and self.note.harm in HARMS.values():
            return self.note.harm
        harms = {_HARM_BY_KIND.get(each.kind, "wrong-data") for each in self.findings}
        return next(words for harm, words in HARMS.items() if harm in harms)

    @property
    def rank(self) -> tuple[int, int, bool, str]:
        """New before known, then the worst harm, then what ordinary inputs meet."""
        is_unusual = bool(self.note and self.note.inputs == "unusual")
        return _RANK[self.status], [*HARMS.values()].index(self.harm), is_unusual, self.heading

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
        return f"{kinds} on {surfaces}"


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
            status=status,
            heading=heading,
            findings=findings if is_audit(run) else sorted(findings, key=_as_example),
            note=run.defects.get(findings[0].known_id or ""),
        )
        for (status, heading, _), findings in by_cause.items()
    ]
    return sorted(found, key=lambda group: group.rank)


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
        ("way round" if is_audit(run) else "note", finding.advice),
        ("replay", finding.replay),
    ]
    return [(label, text) for label, text in lines if text]


def _inputs(finding: Finding) -> str:
    rows = finding.scenario.rows if finding.scenario else ()
    spelled = [" + ".join(_media(row)) or "text only" for row in rows[:4]]
    return "; ".join(spelled) + (f"; {len(rows) - 4} more rows" if len(rows) > 4 else "")


def _media(row: Row) -> list[str]:
    media = ["{} {}x{}".format(each.name, *each.size).strip() for each in row.images]
    for clip in row.clips:
        size = "" if clip.size == PLAIN_SIZE else " of {}x{}".format(*clip.size)
        kind = "clip" if clip.storage in (PLAIN, "frames") else clip.storage
        frames = f"{counted(clip.frames, 'frame')}{size} at {clip.rate:g} a second"
        media.append(f"{clip.name} {kind} ({frames})".strip())
    return media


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
        ("way round", note.workaround),
        ("upstream", note.link),
        ("test", note.repro),
    ]
    return [(label, text) for label, text in lines if text]


def example_of(finding: Finding) -> str:
    """Spell a finding in one sentence."""
    given = finding.reference or _inputs(finding)
    outcome = f"{finding.kind}: {finding.actual or finding.message}"
    return f"{finding.surface} with {given} gives {outcome}" if given else outcome
