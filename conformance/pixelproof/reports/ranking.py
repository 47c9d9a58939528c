"""The new and known causes of a Result: grouped by who can fix them, and the worst first."""

import re
from collections import Counter
from dataclasses import dataclass

from pixelproof.api.result import Result, Run, failed_controls
from pixelproof.reports.groups import CauseGroup, example_of, groups
from pixelproof.reports.overview import suites
from pixelproof.reports.text import counted

COLUMNS = ("defect", "harm", "met by", "what happens", "file and cause")


@dataclass(frozen=True)
class Ranked:
    """One cause, as the last run that has it shows it."""

    group: CauseGroup
    run: Run
    seen_in: str  # empty if the Result has one run of this target

    @property
    def name(self) -> str:
        first = self.group.findings[0]
        return first.known_id or first.kind

    @property
    def what_happens(self) -> str:
        note = self.group.note
        return note.explanation if note else example_of(self.group.findings[0])

    @property
    def cause(self) -> str:
        """The file and the cause of a known defect, or else what to do."""
        first = self.group.findings[0]
        if self.group.note:
            return self.group.note.cause
        if self.group.status == "inherited":
            return f"Nothing to do here: {self.run.base} has it too."
        if first.library:
            return f"It is raised in {first.raised_in}. Avoid it, or record it with --write-known."
        if first.surface in failed_controls(self.run):
            return "Fix it: even a plain image fails here."
        return "Fix it, or record it with --write-known." if self.group.status == "new" else ""

    @property
    def owner(self) -> str:
        return (self.group.note and self.group.note.owner) or self.run.target

    @property
    def is_the_frameworks_own(self) -> bool:
        return _letters(self.owner) == _letters(self.run.target)


@dataclass(frozen=True)
class Section:
    heading: str
    causes: list[Ranked]


def _letters(name: str) -> str:
    return re.sub(r"\W", "", name.lower())


def ranking(result: Result) -> list[Ranked]:
    """List the new and known causes of all runs of the suite, worst first."""
    found: dict[tuple[str, str, str], list[tuple[CauseGroup, Run, str]]] = {}
    for run, name in suites(result):
        for at, group in enumerate(groups(run)):
            if group.status != "advisory":
                apart = f"{name} {at}" if group.status != "known" else ""
                found.setdefault((run.target, group.heading, apart), []).append((group, run, name))
    runs_of = Counter(run.target for run, _ in suites(result))
    causes = []
    for places in found.values():
        group, run, _ = places[-1]
        seen_in = "; ".join(name for _, _, name in places)
        if len(places) == runs_of[run.target]:
            seen_in = f"every run of {run.target}" if places[1:] else ""
        causes.append(Ranked(group, run, seen_in))
    return sorted(causes, key=lambda cause: cause.group.rank)


def sections(result: Result) -> list[Section]:
    """New findings come first. Then, for each framework, its own defects and those of others."""
    targets = list(dict.fromkeys(run.target for run, _ in suites(result)))
    alike: dict[tuple[int, int, bool, str], list[Ranked]] = {}
    for cause in ranking(result):
        is_others = cause.group.status == "known" and not cause.is_the_frameworks_own
        owner = cause.owner if is_others else ""
        key = cause.group.rank[0], targets.index(cause.run.target), is_others, owner
        alike.setdefault(key, []).append(cause)
    return [Section(_heading(alike[key]), alike[key]) for key in sorted(alike)]


def _heading(causes: list[Ranked]) -> str:
    first, count = causes[0], len(causes)
    if first.group.status != "known":
        return f"{counted(count, f'{first.group.status} finding')} in {first.run.target}"
    meeting = "" if first.is_the_frameworks_own else f" that {first.run.target} meets"
    return f"{counted(count, 'known defect')}{meeting}, for {first.owner} to fix"
