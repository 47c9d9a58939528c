"""What every report opens with: the verdicts, one ranked table, and what was not checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pixelproof.api.result import (
    Result,
    Run,
    compared_no_image,
    exit_code,
    failed_controls,
    install_command,
    is_audit,
    names_by_reason,
)
from pixelproof.api.video import INSTALL
from pixelproof.audit.reports import summary
from pixelproof.reports.groups import CauseGroup, example_of, groups
from pixelproof.reports.text import counted, titles

WORDS = ("PASS", "FAIL", "ERROR")  # by exit code
COLUMNS = ("defect", "harm", "what happens", "component", "workaround")


@dataclass(frozen=True)
class Verdict:
    word: str  # one of WORDS; empty for an audit
    line: str

    def __str__(self) -> str:
        return f"{self.word} {self.line}".strip()


def verdicts(result: Result) -> list[Verdict]:
    return list(map(_verdict, result.runs, titles(result.runs)))


def _verdict(run: Run, name: str) -> Verdict:
    if is_audit(run):
        return Verdict("", summary.verdict(run, name))
    statuses = Counter(group.status for group in groups(run))
    tally = [f"{statuses[status]} {status}" for status in ("new", "known", "advisory")]
    if run.base:
        tally[0] += f" since {run.base}"
        tally.insert(1, f"{statuses['inherited']} inherited")
    if fixed := len(run.fixed) - len(run.stale):
        tally.append(f"{fixed} fixed")
    if run.stale:
        tally.append(f"{len(run.stale)} stale")
    if run.errors:
        tally.append(counted(len(run.errors), "error"))
    if not run.complete:
        tally.append("INCOMPLETE")
    images = counted(run.images_checked, "image")
    parts = [f"{name}: {', '.join(tally)}", f"{images} compared in {run.seconds.total:.1f} s"]
    parts += _gaps(run)
    reasons = (reason for each in run.surfaces for reason in each.not_applicable)
    if reason := next((each for each in reasons if each.endswith(INSTALL)), None):
        parts.append(f"VIDEO FILES NOT TRIED, since {reason}")
    return Verdict(WORDS[exit_code(Result([run]))], "; ".join(parts))


def _gaps(run: Run) -> Iterator[str]:
    """Name each surface that this run has not checked, or not in full."""
    gaps = {
        "NOT RUN": [each.name for each in run.surfaces if each.not_run or each.install],
        "NO IMAGE compared on": [each.name for each in run.surfaces if compared_no_image(each)],
        "JOBS STOPPED on": [each.name for each in run.surfaces if each.stopped],
        "LEFT OUT": [each.name for each in run.surfaces if each.left_out],
        "NOT APPLICABLE here": [each.name for each in run.surfaces if each.inapplicable],
    }
    yield from (f"{label} {', '.join(names)}" for label, names in gaps.items() if names)
    if packages := [package for each in run.surfaces for package in each.install]:
        yield install_command(packages)


@dataclass(frozen=True)
class Ranked:
    """A row of the table: one cause, as the last run that has it shows it."""

    group: CauseGroup
    run: Run
    seen_in: str  # empty if the Result has one run

    @property
    def name(self) -> str:
        first = self.group.findings[0]
        return first.known_id or first.kind

    @property
    def what_happens(self) -> str:
        note = self.group.note
        if note is None:
            return example_of(self.group.findings[0])
        met_by = self.group.met_by
        return f"{note.explanation} Met by {met_by}." if met_by else note.explanation

    @property
    def owner(self) -> str:
        if library := self.group.findings[0].library:
            return f"raised in {library}"
        if self.group.status != "known":
            return "not in the catalogue"
        return (self.group.note and self.group.note.owner) or self.run.target

    @property
    def workaround(self) -> str:
        first = self.group.findings[0]
        if self.group.status == "inherited":
            return f"Nothing to do here: {self.run.base} has it too."
        if self.group.status == "new":
            if first.surface in failed_controls(self.run) and not first.library:
                return "Fix it: even a plain image fails here."
            return "Fix it, or record it with --write-known."
        return (self.group.note and self.group.note.workaround) or "None is known."


def ranking(result: Result) -> list[Ranked]:
    """List the new and known causes of all runs of the suite, worst first."""
    found: dict[tuple[str, str, str], list[tuple[CauseGroup, Run, str]]] = {}
    for run, name in zip(result.runs, titles(result.runs), strict=True):
        for at, group in enumerate([] if is_audit(run) else groups(run)):
            if group.status != "advisory":
                apart = f"{name} {at}" if group.status != "known" else ""
                found.setdefault((run.target, group.heading, apart), []).append((group, run, name))
    runs_of = Counter(run.target for run in result.runs if not is_audit(run))
    rows = []
    for places in found.values():
        group, run, _ = places[-1]
        seen_in = "; ".join(name for _, _, name in places)
        if len(places) == runs_of[run.target] > 1:
            seen_in = f"every run of {run.target}"
        rows.append(Ranked(group, run, seen_in if result.runs[1:] else ""))
    return sorted(rows, key=lambda row: row.group.rank)


def notes(run: Run) -> Iterator[tuple[str, str]]:
    """Yield what a reader must not miss beside the findings, each with its label."""
    for error in run.errors:
        yield "ERROR", error
    doubts = Counter(group.findings[0].doubt for group in groups(run) if group.status == "new")
    for doubt, count in doubts.items() if run.base else ():
        if doubt:
            yield "UNSURE", f"{counted(count, 'finding')} may be older than this change: {doubt}"
        else:
            yield "CHANGE", f"{counted(count, 'finding')} that {run.base} does not have"
    for each in run.stale:
        yield "STALE", f"{each} no longer reproduces: remove its entry, or use --write-known"
    for each in run.fixed:
        if each not in run.stale and each not in run.replayed:
            yield "FIXED", f"{each} no longer reproduces"
    for case, passed in run.replayed.items():
        if passed and case in (*run.fixed, *run.cleared):
            yield "FIXED", f"{case} no longer reproduces: its witness passes"
        elif passed:
            yield "PASSED", case
    reasons = {
        "LEFT OUT": [(each.name, each.left_out) for each in run.surfaces],
        "NOT APPLICABLE": [(each.name, each.inapplicable) for each in run.surfaces],
    }
    for label, pairs in reasons.items():
        for reason, names in names_by_reason(pairs).items():
            yield label, f"{', '.join(names)}: {reason}"
    if jobs := [
        f"{each.name} ({', '.join(each.stopped)})" for each in run.surfaces if each.stopped
    ]:
        yield "STOPPED", f"a listed fault ends these jobs before any comparison: {', '.join(jobs)}"


def origin(run: Run) -> str:
    """Say what ran, and from where."""
    seeds = f", seed {', '.join(map(str, run.seeds))}" if run.seeds else ""
    return (
        f"Python {run.python}, profile {run.profile}{seeds}; imported from {run.path or 'nowhere'}"
    )


def libraries(run: Run) -> str:
    return ", ".join(f"{name} {version}" for name, version in run.libraries.items())
