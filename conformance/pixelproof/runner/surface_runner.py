"""Run scenarios on one surface, with the known defects and limits that apply to it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.api.job import Job
from pixelproof.api.observation import Observation
from pixelproof.api.resize import Grid
from pixelproof.api.scenario import CLIP_CONTROL, CONTROL, Scenario
from pixelproof.api.scenario_parts import clips, pictures, with_clips_for_images, with_overrides
from pixelproof.api.surface import Limit, Surface
from pixelproof.api.traits import Traits
from pixelproof.api.video import INSTALL
from pixelproof.checks.violation import Violation
from pixelproof.frameworks import load_target
from pixelproof.known.defects import Defect
from pixelproof.known.matching import Fingerprints, witnessed
from pixelproof.runner import worker_tasks
from pixelproof.runner.base_runner import BaseRunner
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.connection import Connection, SetUpError
from pixelproof.runner.excuses import ONLY_ONCE, Context, classify
from pixelproof.runner.scenario_runner import ScenarioResult, ScenarioRunner
from pixelproof.runner.scratch import check_room, without_scratch
from pixelproof.staging.applicability import limits_of, restrict_to_surface
from pixelproof.staging.training_job import as_configured

_MOST_REPEATED = 200  # earlier scenarios, when a hang or a death does not come again alone


def as_found(surface: Surface, connection: Connection) -> Surface:
    """Return the surface with just the limits and resizes that apply to the code under test."""

    def resolved(grid: Grid) -> Grid:
        by = grid.by if connection.has_feature(surface, grid.by_versions, grid.holds) else ""
        return replace(grid, by=by, by_versions="", holds=None)

    limits = [
        replace(limit, versions="")
        for limit in surface.limits
        if connection.has_feature(surface, limit.versions, limit.holds)
    ]
    if problem := _decoder_problem(surface, connection):
        limits.append(Limit("video-file", problem))
    resizes = {form: resolved(grid) for form, grid in surface.resizes.items()}
    return replace(surface, limits=tuple(limits), resizes=resizes)


def _decoder_problem(surface: Surface, connection: Connection) -> str:
    if not (surface.video and surface.video.decoder):
        return ""
    try:
        return connection.set_up(
            "the framework's video decoder is broken",
            INSTALL,
            worker_tasks.decoder_problem,
            surface.name,
        )
    except SetUpError as error:  # as when it takes the worker down
        if error.failure.where:  # the framework's own code raised, and its clips will show that
            return ""
        return f"the framework's video decoder is broken ({error.failure.summary}): {INSTALL}"


class SurfaceRunner:
    def __init__(
        self,
        connection: Connection,
        surface: Surface,
        defects: Iterable[Defect],
        scratch: tuple[Path, ...],
        base: BaseRunner | None = None,
        overrides: tuple[str, ...] = (),
    ) -> None:
        self._overrides = overrides  # of --set
        self.connection, self.base, self._scratch = connection, base, scratch
        self._version = connection.identity().version
        self.surface = as_found(surface, connection)
        self._limits = limits_of(self.surface, self._version)
        self._defects = [defect for defect in defects if surface.name in defect.surfaces]
        self.came_back: set[str] = set()  # the known defects that the base does not have
        self._marks: dict[str, Fingerprints] = {}
        self._witness_results: dict[Scenario, ScenarioResult] = {}
        self._cached: dict[Scenario, ScenarioResult] = {}
        self._earlier: deque[Scenario] = deque(maxlen=_MOST_REPEATED)

    def control(self) -> ScenarioResult:
        """Run one plain image, which is also the witness of a defect that lets nothing through."""
        return self.run_cached(self.surface.control)

    def run(self, scenario: Scenario) -> ScenarioResult:
        """Run a scenario. A new hang or death gets a second try."""
        return self._with_second_try(self._context(scenario))

    def run_once(self, scenario: Scenario, timeout: float | None = None) -> ScenarioResult:
        """Like `run`, but without the second try, which would make shrinking slow."""
        return self._call(self._context(scenario), timeout)

    def run_cached(self, witness: Scenario) -> ScenarioResult:
        """Like `run`, but without a second call where the witness has run already."""
        if witness not in self._cached:
            result, context = self._witness_result(witness), self._context(witness)
            again = [
                classified
                if classified.limit is ONLY_ONCE
                else classify(classified.violation, context)
                for classified in result.classified
            ]
            self._cached[witness] = replace(result, classified=again).without_rows_not_run()
        return self._cached[witness]

    def as_run(self, scenario: Scenario) -> Scenario:
        """Return the scenario with the overrides of --set."""
        return with_overrides(scenario, self._overrides)

    def plain_traits(self, like: Scenario) -> Traits:
        """Return the traits of a plain image or clip, which say nothing about a finding."""
        plain = CLIP_CONTROL if any(clips(like)) and not any(pictures(like)) else CONTROL
        layout, _ = restrict_to_surface(plain, [0], self.surface, self._version, self._scratch)
        return layout.traits[0][0] - {"video"} if layout else frozenset()

    def shown_by_witness(self, defect: Defect) -> Fingerprints:
        """Return how an entry's witness fails here, whether or not the entry applies."""
        if self.surface.takes_images:
            return witnessed(defect, self._violations_of)
        return witnessed(defect, lambda each: self._violations_of(with_clips_for_images(each)))

    def _context(self, scenario: Scenario) -> Context:
        """Return all that the excuses can ask."""
        witnessed_context = replace(self._plain_context(scenario), witness_marks=self._marks_of)

        @cache
        def run_simpler(simpler: Scenario) -> list[ClassifiedViolation]:
            return self._call(replace(witnessed_context, scenario=simpler)).classified

        return replace(
            witnessed_context,
            run_simpler=run_simpler,
            base=self.base,
            overrides=self._overrides,
            starts=self._starts,
        )

    def _starts(self, job: Scenario) -> bool:
        """Whether a row of this very job gets to some stage, whatever --set says."""
        result = self._run_trials(job, lambda found: ClassifiedViolation(found, "new"), None)
        return not any(failure.at_start for failure in result.failures)

    def _plain_context(self, scenario: Scenario) -> Context:
        """Return what the excuses can ask without running anything."""
        return Context(
            scenario=scenario,
            framework=load_target(self.connection.spec).module,
            defects=self._defects,
            limits=self._limits,
            usual_output=self._usual_output(),
        )

    def _with_second_try(self, context: Context) -> ScenarioResult:
        first = self._call(context)
        if not (first.fatal and first.new):
            self._earlier.append(context.scenario)
            return first
        earlier = [scenario for scenario in self._earlier if scenario != self.surface.control]
        self._earlier.clear()
        if self.surface.trainer:  # each job has a new process, so earlier ones mean nothing
            self.connection.waits_for_idle_jobs, earlier = True, []
            second = self._call(context)
            self.connection.waits_for_idle_jobs = not second.fatal  # then the machine is slow
        else:
            second = self._in_new_worker([], context)
        if second.fatal:
            return replace(second, was_retried=True)
        if earlier and self._in_new_worker(earlier, context).fatal:  # as a leak would
            return replace(first, was_retried=True, needs_earlier_calls=True)
        ending = [
            classified.violation
            for classified in first.new
            if ONLY_ONCE.excuses(classified.violation.kind)
        ]
        once = replace(context, passed_second_try=True)
        second.classified += (classify(violation, once) for violation in ending[-1:])
        return second

    def _in_new_worker(self, earlier: Sequence[Scenario], context: Context) -> ScenarioResult:
        """Run the control, the earlier scenarios and then this one, until one hangs or dies."""
        self.connection.worker.stop()
        if context.scenario != self.surface.control:
            self._call(self._plain_context(self.surface.control))
        for scenario in earlier:
            if (result := self.run_once(scenario)).fatal and result.new:
                return result
        return self._call(context)

    def _call(self, context: Context, timeout: float | None = None) -> ScenarioResult:
        def classified(found: Violation) -> ClassifiedViolation:
            return classify(without_scratch(found, self._scratch), context)

        result = self._run_trials(self.as_run(context.scenario), classified, timeout)
        # A witness's violations are classified again, so none is set aside yet.
        return result.without_rows_not_run() if context.witness_marks else result

    def _run_trials(
        self,
        scenario: Scenario,
        classified: Callable[[Violation], ClassifiedViolation],
        timeout: float | None,
    ) -> ScenarioResult:
        runner = ScenarioRunner(
            result=ScenarioResult(scenario),
            surface=as_configured(self.surface, scenario),
            version=self._version,
            scratch=self._scratch,
            observe=lambda job: self._observe(job, timeout),
            classify=classified,
        )
        try:
            runner.run()
        except OSError as error:  # ours: the framework's own come back as observations
            for folder in self._scratch:
                check_room(folder, str(error))
            raise UsageError(f"cannot stage files: {error}; try another --scratch") from None
        return runner.result

    def _observe(self, job: Job, timeout: float | None) -> Observation:
        observation = self.connection.observe(self.surface, job, timeout)
        return replace(observation, usual_output=self._usual_output())

    def _usual_output(self) -> str:
        control = self._witness_results.get(self.surface.control)
        return control.output if control and control.images and not control.failures else ""

    def _marks_of(self, defect: Defect) -> Fingerprints:
        """Return how the witness fails here. With no marks, the entry excuses nothing."""
        if defect.id not in self._marks:
            marks = self.shown_by_witness(defect)
            if marks and self.base and self.base.had_fixed(defect):
                self.came_back.add(defect.id)
                marks = frozenset()
            self._marks[defect.id] = marks
        return self._marks[defect.id]

    def _violations_of(self, witness: Scenario) -> list[Violation]:
        classified = self._witness_result(witness).classified
        return [ruled.violation for ruled in classified if not ruled.absence]

    def _witness_result(self, witness: Scenario) -> ScenarioResult:
        if witness not in self._witness_results:
            self._witness_results[witness] = self._with_second_try(self._plain_context(witness))
        return self._witness_results[witness]
