"""Run one scenario: stage its rows, call the surface, judge, and classify."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from pixelproof.api.conditions import meets
from pixelproof.api.job import Job
from pixelproof.api.kinds import LAW_BY_KIND, Law
from pixelproof.api.observation import Failure, Observation
from pixelproof.api.scenario import LimitTrial, Scenario
from pixelproof.api.scenario_parts import with_rows
from pixelproof.api.surface import Surface
from pixelproof.api.traits import Traits
from pixelproof.checks.agreement import PassedImages, disagreements
from pixelproof.checks.judge import Judgement, judge_calls, left_over_rows
from pixelproof.checks.logs import unusual_output
from pixelproof.checks.rows import crash, lost_rows, with_first_exception
from pixelproof.checks.rows_in_jobs import visits_in, with_awaited_row
from pixelproof.checks.truth import Truth
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect
from pixelproof.known.matching import hides
from pixelproof.known.triggers import without_settings_of
from pixelproof.runner.classified import Absence, ClassifiedViolation
from pixelproof.runner.scratch import staging_folders
from pixelproof.staging.applicability import restrict_to_surface, second_trial
from pixelproof.staging.image_specs import image_specs
from pixelproof.staging.length_limit import LengthLimit, choose_limit, leaves_a_file_empty
from pixelproof.staging.stage import rewritten, stage


@dataclass
class ScenarioResult:
    """What came of one scenario. Row ids are positions in it, whichever rows were left out."""

    scenario: Scenario
    classified: list[ClassifiedViolation] = field(default_factory=list)
    passed: PassedImages = field(default_factory=dict)  # in the first trial
    not_applicable: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    images: int = 0
    checks: Counter[Law] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)  # of whole calls and of single rows
    absences: list[Absence] = field(default_factory=list)  # why rows that should have run did not
    output: str = ""  # of the last call
    was_retried: bool = False  # in a new worker, after a hang or a death
    needs_earlier_calls: bool = False  # to hang or die
    traits: dict[int, tuple[Traits, ...]] = field(default_factory=dict)  # of each row that ran

    @property
    def new(self) -> list[ClassifiedViolation]:
        return [classified for classified in self.classified if classified.status == "new"]

    @property
    def unexplained(self) -> list[ClassifiedViolation]:
        """The violations that nothing in the catalogue explains: new ones, and inherited ones."""
        return [
            classified
            for classified in self.classified
            if classified.status in ("new", "inherited")
        ]

    @property
    def fatal(self) -> bool:
        """Whether the worker hung or died."""
        return any(failure.ending != "raised" for failure in self.failures)

    @property
    def ok(self) -> bool:
        """Whether something was judged, and nothing that is required failed."""
        return bool(self.rows) and all(classified.limit for classified in self.classified)

    def clears(self, defect: Defect) -> bool:
        """Whether this run of a witness shows that its defect is gone. Others may remain."""
        required = [classified.violation for classified in self.classified if not classified.limit]
        is_hidden = any(hides(violation, defect) for violation in required)
        return bool(self.rows) and not self.absences and not is_hidden

    def without_rows_not_run(self) -> "ScenarioResult":
        """Count the rows that a package or a stand-in has stopped as not run."""
        absences = [classified.absence for classified in self.classified if classified.absence]
        if not absences:
            return self
        rows = {classified.violation.row for classified in self.classified if classified.absence}
        count = self.rows if None in rows else min(len(rows), self.rows)
        return replace(
            self,
            classified=[classified for classified in self.classified if not classified.absence],
            absences=list(dict.fromkeys(absences)),
            not_applicable=self.not_applicable + Counter({absences[0].reason: count}),
            rows=self.rows - count,
        )


@dataclass(frozen=True)
class ScenarioRunner:
    """Runs the trials of one scenario, and records them in `result`."""

    result: ScenarioResult
    surface: Surface
    version: str
    scratch: tuple[Path, ...]
    observe: Callable[[Job], Observation]
    classify: Callable[[Violation], ClassifiedViolation]

    def run(self) -> None:
        """Run the first trial, and the second if the scenario has one."""
        scenario = self.result.scenario
        ids = list(range(len(scenario.rows)))
        if scenario.again == "rewritten":
            self._run_rewritten(ids)
            return
        first = self._trial(scenario, ids)
        self.result.passed = first.passed
        if scenario.again in get_args(LimitTrial):
            self._run_with_limit(first)
        elif scenario.again not in ("", "unchanged") and first.passed:
            kind, changed, ids = second_trial(scenario)
            again = self._trial(changed, ids).passed
            self.result.classified += map(self.classify, disagreements(kind, first.passed, again))
            self.result.checks[LAW_BY_KIND[kind]] += len(first.passed.keys() & again.keys())

    def _run_rewritten(self, ids: list[int]) -> None:
        """Run twice on the same paths, with other images in them the second time."""
        scenario = self.result.scenario
        first = self._trial(scenario, ids)
        self.result.passed = first.passed
        if first.passed:
            again = self._trial(scenario, ids, earlier=first.passed)
            self.result.checks["repeat"] += again.rows

    def _run_with_limit(self, first: Judgement) -> None:
        """Run the rows that were right again, under a limit that their own lengths decide."""
        scenario, faulty = self.result.scenario, {violation.row for violation in first.violations}
        # A row that resends its history would be shorter without the turns before it.
        right = (row for row in sorted(first.tokens) if row not in faulty)
        measured = {row: first.tokens[row] for row in right if not scenario.rows[row].history}
        limit = choose_limit(scenario.again, measured) if self.surface.overlong else None
        if limit is None:
            objection = "no row's length could set a limit here"
            self.result.not_applicable[objection] += len(scenario.rows)
            return
        earlier = len(self.result.classified)
        self._trial(with_rows(scenario, measured), list(measured), limit)
        self.result.classified[earlier:] = [
            replace(classified, violation=replace(classified.violation, length_limit=limit.tokens))
            for classified in self.result.classified[earlier:]
        ]

    def _objection_to(self, limit: LengthLimit, ids: list[int]) -> str | None:
        """Say why these rows cannot run under the limit. In a job, those that fit must make one."""
        if not self.surface.trainer:
            return None
        scenario, fitting = self.result.scenario, limit.fitting(ids)
        if leaves_a_file_empty(scenario, ids, limit):
            return "the limit would leave a job without training rows or without validation rows"
        layout, aside = restrict_to_surface(
            with_rows(scenario, fitting), fitting, self.surface, self.version, self.scratch
        )
        return None if layout else next(iter(aside))

    def _trial(
        self,
        scenario: Scenario,
        ids: list[int],
        limit: LengthLimit | None = None,
        *,
        earlier: PassedImages | None = None,
    ) -> Judgement:
        """Judge the rows, and return the judgement of the first call that returned.

        When some rows explain a violation of the whole call, the others are called again without
        them. Otherwise one known defect would hide whatever else is wrong in the scenario. When a
        job's settings explain it, the rows may be called again without those.
        """
        first: Judgement | None = None
        while ids:
            if limit and (objection := self._objection_to(limit, ids)):
                self.result.not_applicable[objection] += len(ids)
                break
            content = self.surface.name, self.result.scenario, scenario, ids, limit
            with staging_folders(self.scratch, content) as folders:
                layout, aside = restrict_to_surface(
                    scenario, ids, self.surface, self.version, folders
                )
                self.result.not_applicable += aside
                if layout is None:
                    break
                edition = 1 if earlier else 0
                specs = image_specs(self.result.scenario, edition)
                job, truth = stage(layout, specs, self.surface, limit, edition)
                truth = rewritten(truth, earlier) if earlier else truth
                observations = [self.observe(job)]
                if job.watch_inputs and not observations[0].failure:  # for the repeat law
                    observations.append(self.observe(job))
            for reason in truth.schedule.waived.values() if truth.schedule else ():
                self.result.not_applicable[reason] += len(truth.rows)
            self.result.traits |= {number: row.traits for number, row in truth.rows.items()}
            self.result.output = observations[-1].output
            for observation in observations:
                failures = observation.failure, *(row.failure for row in observation.rows)
                self.result.failures += filter(None, failures)
            scenario = layout.scenario
            if failure := observations[-1].failure:
                scenario, finished = self._add_failure(scenario, failure, observations[-1], truth)
                if first is None:
                    self.result.rows += len(finished)
            else:
                judgement = judge_calls(truth, observations)
                classified = list(map(self.classify, judgement.violations))
                classified = self._with_left_overs(classified, truth, observations[0])
                finished = self._add_judgement(judgement, classified, truth, is_first=first is None)
                first = first or judgement
            staying = [at for at, number in enumerate(layout.ids) if number not in finished]
            if not staying:
                break
            scenario, ids = with_rows(scenario, staying), [layout.ids[at] for at in staying]
        return first or Judgement()

    def _add_failure(
        self, scenario: Scenario, failure: Failure, observation: Observation, truth: Truth
    ) -> tuple[Scenario, set[int]]:
        """Record a call that failed as a whole. Return what to call next, and the rows to omit."""
        # A surface that drops overlong rows has no reason to refuse their batch.
        excused = {n for n, row in truth.rows.items() if row.bad or (row.overlong and truth.cuts)}
        if excused and failure.ending == "raised":
            self.result.checks.update(
                "bad rows" if truth.rows[n].bad else "limits" for n in excused
            )
            return scenario, excused
        violation = crash(failure, truth, output=observation.output)
        if truth.schedule:
            output, batch = unusual_output(observation), truth.schedule.training.batch
            violation = with_first_exception(violation, output, batch)
        if truth.schedule and failure.ending == "hung":
            visits = visits_in(observation.rows, truth)
            violation = with_awaited_row(violation, truth, truth.schedule, visits)
        classified = self.classify(violation)
        self.result.classified.append(classified)
        blamed = _rows_to_blame([classified], truth)
        if classified.defect and violation.logged and blamed == set(truth.rows):
            # Something else had failed before, and no row would be left to show what it was.
            plainer = without_settings_of(classified.defect, scenario)
            if plainer != scenario:
                return plainer, set()
        return scenario, blamed

    def _with_left_overs(
        self, classified: list[ClassifiedViolation], truth: Truth, observation: Observation
    ) -> list[ClassifiedViolation]:
        """Mark the missing rows that a last short batch explains.

        Rows lost to a known defect or a limit take no place in that batch. An inherited loss
        does, since its row may be the very one that is left over.
        """
        listed = lost_rows(ruled.violation for ruled in classified if ruled.defect or ruled.limit)
        left_over = left_over_rows(truth, observation, listed)
        return [
            self.classify(replace(ruled.violation, left_over=True))
            if ruled.violation.kind == "row-dropped" and ruled.violation.row in left_over
            else ruled
            for ruled in classified
        ]

    def _add_judgement(
        self,
        judgement: Judgement,
        classified: list[ClassifiedViolation],
        truth: Truth,
        *,
        is_first: bool,
    ) -> set[int]:
        """Record a call that returned, and return the rows that need no further call."""
        of_call = [ruled for ruled in classified if ruled.violation.row is None]
        if is_first:
            self.result.classified += classified
            self.result.rows += judgement.rows
            self.result.images += judgement.images
            self.result.checks += judgement.checks
        else:  # each row has been judged, and counts only once
            self.result.classified += of_call
        return _rows_to_blame(of_call, truth) or set(truth.rows)


def _rows_to_blame(classified: list[ClassifiedViolation], truth: Truth) -> set[int]:
    return {
        number
        for number, row in truth.rows.items()
        if any(meets(row.traits, ruled.when) for ruled in classified)
    }
