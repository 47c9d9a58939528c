"""Put one scenario through one surface: stage, call, judge, classify."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path
from urllib.parse import quote

from pixelproof.catalogue.classify import Classified, Covers, classify
from pixelproof.catalogue.defects import Defect, in_range
from pixelproof.catalogue.matching import Fingerprints, fingerprints, resembles, witnessed
from pixelproof.engine.connection import Connection
from pixelproof.judge.agreement import PassedImages, disagreements
from pixelproof.judge.judgement import Judgement, judge_calls
from pixelproof.judge.rows import crash
from pixelproof.judge.truth import Truth
from pixelproof.judge.violation import Violation
from pixelproof.model.conditions import meets
from pixelproof.model.job import Job
from pixelproof.model.observation import Observation
from pixelproof.model.scenario import CONTROL, Scenario, with_rows
from pixelproof.model.surface import Surface
from pixelproof.model.traits import Traits
from pixelproof.staging.applicability import limits_of, restrict_to_surface, second_trial
from pixelproof.staging.images import image_specs
from pixelproof.staging.stage import stage

_folder_numbers = count()


@dataclass
class Outcome:
    """What came of one scenario. Row ids are positions in it, whatever was set aside."""

    scenario: Scenario
    classified: list[Classified] = field(default_factory=list)
    passed: PassedImages = field(default_factory=dict)  # in the first trial
    not_applicable: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    images: int = 0
    fatal: bool = False  # the worker hung or died

    @property
    def sound(self) -> bool:
        """Whether something was judged, and nothing that is required failed."""
        return bool(self.rows) and all(each.status == "advisory" for each in self.classified)


class SurfaceRunner:
    """Runs scenarios on one surface of the installed release."""

    def __init__(
        self,
        connection: Connection,
        surface: Surface,
        defects: Iterable[Defect],
        scratch: tuple[Path, ...],
    ) -> None:
        self.connection, self._scratch = connection, scratch
        self._version = version = connection.identity().version
        grids = {form: grid.in_release(version) for form, grid in surface.resizes.items()}
        self.surface = replace(surface, resizes=grids)
        self._limits = limits_of(surface, version)
        self._defects = [d for d in defects if surface.name in d.surfaces and in_range(d, version)]
        self._witnessed: dict[str, Fingerprints] = {}

    def run(
        self, scenario: Scenario, timeout: float | None = None, covers: Covers | None = None
    ) -> Outcome:
        """Run the scenario, and its second trial if it has one."""
        outcome, covers = Outcome(scenario), covers or self._covers
        ids = list(range(len(scenario.rows)))
        outcome.passed = self._trial(scenario, ids, outcome, timeout, covers)
        if scenario.again not in ("", "unchanged") and outcome.passed:
            kind, second, ids = second_trial(scenario)
            again = self._trial(second, ids, outcome, timeout, covers)
            outcome.classified += self._classify(disagreements(kind, outcome.passed, again), covers)
        return outcome

    def plain_traits(self) -> Traits:
        """Return the traits of the control, which say nothing about a finding."""
        layout, _ = restrict_to_surface(CONTROL, [0], self.surface, self._version, self._scratch)
        return layout.traits[0][0] if layout else frozenset()

    def _trial(
        self,
        scenario: Scenario,
        ids: list[int],
        outcome: Outcome,
        timeout: float | None,
        covers: Covers,
    ) -> PassedImages:
        """Judge the rows into `outcome`, and return the images that passed.

        When some rows explain a violation of the whole call, the others are called again without
        them. Otherwise one known defect would hide whatever else is wrong in the scenario.
        """
        first: Judgement | None = None
        while ids:
            with self._fresh_folders() as folders:
                layout, aside = restrict_to_surface(
                    scenario, ids, self.surface, self._version, folders
                )
                outcome.not_applicable += aside
                if layout is None:
                    break
                job, truth = stage(layout, image_specs(outcome.scenario), self.surface)
                observations = self._observe(job, timeout)
            if observations[-1].failure:
                finished = self._add_failure(observations[-1], truth, outcome, covers)
                if first is None:
                    outcome.rows += len(finished)
            else:
                judgement = judge_calls(truth, observations)
                finished = self._add_judgement(judgement, truth, outcome, covers, first is None)
                first = first or judgement
            staying = [at for at, number in enumerate(layout.ids) if number not in finished]
            if not staying:
                break
            scenario, ids = with_rows(layout.scenario, staying), [layout.ids[at] for at in staying]
        return first.passed if first else {}

    def _observe(self, job: Job, timeout: float | None) -> list[Observation]:
        """Call the surface: twice, if the scenario is for the repeat law."""
        observations = [self.connection.observe(self.surface, job, timeout)]
        if job.watch_inputs and not observations[0].failure:
            observations.append(self.connection.observe(self.surface, job, timeout))
        return observations

    def _add_failure(
        self, observation: Observation, truth: Truth, outcome: Outcome, covers: Covers
    ) -> set[int]:
        """Record a call that failed as a whole, and return the rows to blame."""
        failure = observation.failure
        assert failure is not None
        if failure.ending != "raised":
            outcome.fatal = True
        elif bad := {number for number, row in truth.rows.items() if row.bad}:
            return bad  # a bad file may raise
        classified = self._classify([crash(failure, truth, output=observation.output)], covers)
        outcome.classified += classified
        return _rows_to_blame(classified, truth)

    def _add_judgement(
        self, judgement: Judgement, truth: Truth, outcome: Outcome, covers: Covers, is_first: bool
    ) -> set[int]:
        """Record a call that returned, and return the rows that need no further call."""
        classified = self._classify(judgement.violations, covers)
        of_call = [each for each in classified if each.violation.row is None]
        if is_first:
            outcome.classified += classified
            outcome.rows += judgement.rows
            outcome.images += judgement.images
        else:  # each row has been judged, and counts only once
            outcome.classified += of_call
        return _rows_to_blame(of_call, truth) or set(truth.rows)

    def _classify(self, violations: Iterable[Violation], covers: Covers) -> list[Classified]:
        shortened = (_without_scratch(each, self._scratch) for each in violations)
        return [classify(each, self._defects, self._limits, covers) for each in shortened]

    def _covers(self, defect: Defect, violation: Violation) -> bool:
        """Whether the entry covers the violation. Its witness runs when it is first needed."""
        marks = fingerprints(defect, violation)
        if marks and defect.id not in self._witnessed:
            self._witnessed[defect.id] = witnessed(defect, self._violations_of)
        return bool(marks and marks & self._witnessed[defect.id])

    def _violations_of(self, witness: Scenario) -> list[Violation]:
        return [each.violation for each in self.run(witness, covers=resembles).classified]

    @contextmanager
    def _fresh_folders(self) -> Iterator[tuple[Path, ...]]:
        """Name a new folder on each drive, and remove them afterwards.

        No path is used twice: the cache of `datasets` serves stale rows for one that it has seen.
        """
        name = f"s{next(_folder_numbers)}"
        folders = tuple(root / name for root in self._scratch)
        try:
            yield folders
        finally:
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)


def _rows_to_blame(classified: list[Classified], truth: Truth) -> set[int]:
    return {
        number
        for number, row in truth.rows.items()
        if any(meets(row.traits, each.when) for each in classified)
    }


def _without_scratch(violation: Violation, scratch: tuple[Path, ...]) -> Violation:
    """Shorten the random scratch paths to dots. A drive letter stays: it can be the defect."""
    folders = _spellings_of(scratch)
    return replace(
        violation,
        actual=folders.sub("...", violation.actual),
        reference=folders.sub("...", violation.reference),
        output=folders.sub("...", violation.output),
    )


@cache
def _spellings_of(scratch: tuple[Path, ...]) -> re.Pattern[str]:
    """Match a scenario's folder in a path, in the repr of one, or in a URI."""
    spellings = []
    for root in scratch:
        native = str(root / "s")[len(root.anchor) :]
        posix = native.replace("\\", "/")
        spellings += [native, repr(native)[1:-1], posix, quote(posix, errors="replace")]
    return re.compile(f"(?:{'|'.join(map(re.escape, spellings))})[0-9]+")
