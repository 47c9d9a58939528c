"""Put one scenario through one surface: stage, call, judge, classify."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from threading import Event
from urllib.parse import quote

from pixelproof.core.job import Job
from pixelproof.core.judge import Breach, Judgement, Passed, crash, disagreements, judge_calls
from pixelproof.core.known import Defect, covers, in_range
from pixelproof.core.looks import Look, looks_of
from pixelproof.core.observation import Failure, Observation
from pixelproof.core.scenario import Scenario
from pixelproof.core.staging import stage
from pixelproof.core.standing import Layout, fit, keep, limits, second_trial
from pixelproof.core.surface import Surface
from pixelproof.core.traits import meets
from pixelproof.core.truth import Policy, Truth
from pixelproof.engine.connection import Connection
from pixelproof.engine.pipeline import in_turn, result_of
from pixelproof.engine.verdicts import Verdict, classify

Passes = dict[tuple[int, int], Passed]
_folder_numbers = count()
HALTED = "not run, after a hang or a death on this surface"


class _HaltedError(Exception):
    pass


@dataclass
class Outcome:
    """Rows are numbered by their place in `scenario`, whatever was set aside on the way."""

    scenario: Scenario
    verdicts: list[Verdict] = field(default_factory=list)
    # How each image that passed was read. Not its pixels: outcomes wait in line.
    passed: dict[tuple[int, int], Policy] = field(default_factory=dict)
    not_applicable: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    images: int = 0
    fatal: bool = False  # the worker hung or died

    @property
    def sound(self) -> bool:
        """Something was judged, and nothing that is required failed."""
        return bool(self.rows) and all(each.status == "advisory" for each in self.verdicts)


class Probe:
    def __init__(
        self,
        connection: Connection,
        surface: Surface,
        defects: tuple[Defect, ...],
        scratch: tuple[Path, ...],
    ) -> None:
        self.connection, self.scratch = connection, scratch
        self.version = connection.identity().version
        grids = {form: grid.in_release(self.version) for form, grid in surface.resizes.items()}
        self.surface = replace(surface, resizes=grids)
        self.limits = limits(surface, self.version)
        self._listed = [
            each
            for each in defects
            if surface.name in each.surfaces and in_range(each, self.version)
        ]

    @cached_property
    def active(self) -> list[Defect]:
        """The entries whose witness fails here and now, with the recorded symptom.

        Without this test a half-right fix would hide behind the defect that it meant to mend.
        """
        return [
            defect
            for defect in self._listed
            for outcome in [self._examine(defect.witness, [defect, *self._listed])]
            if any(covers(defect, verdict.breach) for verdict in outcome.verdicts)
        ]

    def examine(
        self, scenario: Scenario, timeout: float | None = None, halt: Event | None = None
    ) -> Outcome:
        """A new hang or death sets `halt`, and no scenario that shares it is run after that."""
        return self._examine(scenario, self.active, timeout, halt)

    def layout(self, scenario: Scenario) -> Layout | None:
        ids = list(range(len(scenario.rows)))
        return fit(scenario, ids, self.surface, self.version, self.scratch)[0]

    def _examine(
        self,
        scenario: Scenario,
        defects: list[Defect],
        timeout: float | None = None,
        halt: Event | None = None,
    ) -> Outcome:
        outcome = Outcome(scenario)
        trial = _Trial(self, outcome, defects, timeout, halt or Event())
        try:
            passed = trial.run(scenario, list(range(len(scenario.rows))))
            outcome.passed = {key: each.policy for key, each in passed.items()}
            if scenario.again not in ("", "unchanged") and passed:
                kind, second, ids = second_trial(scenario)
                breaches = disagreements(kind, passed, trial.run(second, ids))
                outcome.verdicts += map(trial.classify, breaches)
        except _HaltedError:
            outcome.not_applicable[HALTED] = len(scenario.rows)
        return outcome


@dataclass
class _Trial:
    probe: Probe
    outcome: Outcome
    defects: list[Defect]
    timeout: float | None
    halt: Event
    folders: tuple[Path, ...] = ()

    def run(self, scenario: Scenario, ids: list[int]) -> Passes:
        """Judge the rows. When some explain a breach of the whole call, go on without them."""
        passed: Passes | None = None
        while ids:
            self._unless_halted()
            with self._fresh_folders():
                layout = self._fit(scenario, ids)
                if layout is None:
                    break
                truth, seen = self._call(layout)
                if failure := seen[-1].failure:
                    done = self._blame(failure, seen[-1].output, truth)
                    self.outcome.rows += len(done) if passed is None else 0
                else:
                    judgement = in_turn(judge_calls, truth, seen)
                    done = self._record(judgement, truth, first=passed is None)
                    passed = judgement.passed if passed is None else passed
            staying = [at for at, number in enumerate(layout.ids) if number not in done]
            scenario = keep(layout.scenario, staying) if staying else scenario
            ids = [layout.ids[at] for at in staying]
        return passed or {}

    def _fit(self, scenario: Scenario, ids: list[int]) -> Layout | None:
        layout, aside = fit(scenario, ids, self.probe.surface, self.probe.version, self.folders)
        self.outcome.not_applicable += aside
        return layout

    def _call(self, layout: Layout) -> tuple[Truth, list[Observation]]:
        job, truth = in_turn(stage, layout, self._looks, self.probe.surface)
        seen = [self._observe(job, truth)]
        if layout.scenario.again == "unchanged" and not seen[0].failure:
            seen.append(self._observe(job, truth))
        return truth, seen

    @cached_property
    def _looks(self) -> list[list[Look]]:
        return looks_of(self.outcome.scenario)

    def _record(self, judgement: Judgement, truth: Truth, first: bool) -> set[int]:
        """The rows that need no further call. Each counts only the first time that it is judged."""
        verdicts = list(map(self.classify, judgement.breaches))
        whole = [each for each in verdicts if each.breach.row is None]
        self.outcome.verdicts += verdicts if first else whole
        if first:
            self.outcome.rows += judgement.rows
            self.outcome.images += judgement.images
        return _explaining(whole, truth) or set(truth.rows)

    def _unless_halted(self) -> None:
        if self.halt.is_set():
            raise _HaltedError

    def _observe(self, job: Job, truth: Truth) -> Observation:
        connection = self.probe.connection

        def call() -> Observation:  # it sets the halt before the next in line starts
            self._unless_halted()
            seen = connection.observe(self.probe.surface, job, self.timeout)
            if seen.failure and seen.failure.ending != "raised":
                self.outcome.fatal = True
                if self.classify(crash(seen.failure, truth)).status == "new":
                    self.halt.set()
            return seen

        return result_of(connection.line.submit(call))

    def classify(self, breach: Breach) -> Verdict:
        return classify(_without_scratch(breach, self.folders), self.defects, self.probe.limits)

    def _blame(self, failure: Failure, output: str, truth: Truth) -> set[int]:
        """The rows to leave out after a whole call has failed: all, if nothing explains it."""
        bad = {number for number, row in truth.rows.items() if row.bad}
        if bad and failure.ending == "raised":
            return bad  # a bad file may raise
        verdict = self.classify(crash(failure, truth, output=output))
        self.outcome.verdicts.append(verdict)
        return _explaining([verdict], truth)

    @contextmanager
    def _fresh_folders(self) -> Iterator[None]:
        """A new path each time: the datasets cache serves stale rows for one that it has seen."""
        name = f"s{next(_folder_numbers)}"
        self.folders = tuple(root / name for root in self.probe.scratch)
        try:
            yield
        finally:
            for folder in self.folders:
                shutil.rmtree(folder, ignore_errors=True)


def _explaining(verdicts: list[Verdict], truth: Truth) -> set[int]:
    """The rows that make these breaches known or advisory. For a new one, that is every row."""
    return {
        number
        for number, row in truth.rows.items()
        if any(meets(row.traits, verdict.condition or "") for verdict in verdicts)
    }


def _without_scratch(breach: Breach, folders: tuple[Path, ...]) -> Breach:
    """Shorten the random scratch paths, and keep a drive letter: it can be the defect."""

    def shorten(text: str) -> str:
        for folder in folders:
            native = str(folder)[len(folder.anchor) :]
            posix = native.replace("\\", "/")
            for spelling in (native, repr(native)[1:-1], posix, quote(posix, errors="replace")):
                text = text.replace(spelling, "...")
        return text

    return replace(
        breach,
        actual=shorten(breach.actual),
        reference=shorten(breach.reference),
        output=shorten(breach.output),
    )
