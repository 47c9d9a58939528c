"""What every report opens with: the verdict of each run, and what was not checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pixelproof.api.overrides import values_of
from pixelproof.api.result import (
    Result,
    Run,
    compared_no_image,
    exit_code,
    install_command,
    is_audit,
    names_by_reason,
)
from pixelproof.api.video import INSTALL
from pixelproof.reports.groups import groups
from pixelproof.reports.text import counted, titles

WORDS = ("PASS", "FAIL", "ERROR")  # by exit code


@dataclass(frozen=True)
class Verdict:
    word: str  # one of WORDS; empty for an audit
    line: str

    def __str__(self) -> str:
        return f"{self.word} {self.line}".strip()


def suites(result: Result) -> list[tuple[Run, str]]:
    """Return the runs that are no audits, each with its title."""
    named = zip(result.runs, titles(result.runs), strict=True)
    return [(run, name) for run, name in named if not is_audit(run)]


def verdicts(result: Result) -> list[Verdict]:
    return [_verdict(run, name) for run, name in suites(result)]


def _verdict(run: Run, name: str) -> Verdict:
    statuses = Counter(group.status for group in groups(run))
    tally = [f"{statuses[status]} {status}" for status in ("new", "known", "advisory")]
    if run.overrides:
        name += f", with {' '.join(run.overrides)}"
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
    reasons = (reason for counts in run.surfaces for reason in counts.not_applicable)
    if reason := next((reason for reason in reasons if reason.endswith(INSTALL)), None):
        parts.append(f"VIDEO FILES NOT TRIED, since {reason}")
    return Verdict(WORDS[exit_code(Result([run]))], "; ".join(parts))


def _gaps(run: Run) -> Iterator[str]:
    """Name each surface that this run has not checked, or not in full."""
    gaps = {
        "NOT RUN": [counts.name for counts in run.surfaces if counts.not_run or counts.install],
        "NO IMAGE compared on": [
            counts.name for counts in run.surfaces if compared_no_image(counts)
        ],
        "JOBS STOPPED on": [counts.name for counts in run.surfaces if counts.stopped],
        "LEFT OUT": [counts.name for counts in run.surfaces if counts.left_out],
        "NOT APPLICABLE here": [counts.name for counts in run.surfaces if counts.inapplicable],
    }
    yield from (f"{label} {', '.join(names)}" for label, names in gaps.items() if names)
    if packages := [package for counts in run.surfaces for package in counts.install]:
        yield install_command(packages)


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
    for defect_id in run.stale:
        yield "STALE", f"{defect_id} no longer reproduces: remove its entry, or use --write-known"
    for defect_id in run.fixed:
        if defect_id not in run.stale and defect_id not in run.replayed:
            yield "FIXED", f"{defect_id} no longer reproduces"
    for case, passed in run.replayed.items():
        if passed and case in (*run.fixed, *run.cleared):
            yield "FIXED", f"{case} no longer reproduces: its witness passes"
        elif passed:
            yield "PASSED", case
    reasons = {
        "LEFT OUT": [(counts.name, counts.left_out) for counts in run.surfaces],
        "NOT APPLICABLE": [(counts.name, counts.inapplicable) for counts in run.surfaces],
    }
    for label, pairs in reasons.items():
        for reason, names in names_by_reason(pairs).items():
            yield label, f"{', '.join(names)}: {reason}"
    if run.overrides:  # they may have cost a job, or one of its checks
        named = {counts.not_run or counts.inapplicable for counts in run.surfaces}
        left = ((counts.name, why) for counts in run.surfaces for why in counts.not_applicable)
        for reason, names in names_by_reason(left).items():
            if any(key in reason for key in values_of(run.overrides)) and reason not in named:
                yield "NOT APPLICABLE", f"{', '.join(names)}: {reason}"
    if jobs := [
        f"{counts.name} ({', '.join(counts.stopped)})" for counts in run.surfaces if counts.stopped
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
