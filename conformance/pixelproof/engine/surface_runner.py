"""Run scenarios on one surface, with the known defects and limits that apply to it."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pixelproof.catalogue.classify import Classified, Covers, classify
from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import Fingerprints, fingerprints, resembles, witnessed
from pixelproof.catalogue.triggers import one_trigger_each, removals_for
from pixelproof.engine import worker_tasks
from pixelproof.engine.base import BaseRunner
from pixelproof.engine.connection import Connection, SetUpError
from pixelproof.engine.missing_packages import package_behind
from pixelproof.engine.scenario_runner import ScenarioResult, ScenarioRunner
from pixelproof.engine.scratch import check_room, without_scratch
from pixelproof.judge.violation import Violation
from pixelproof.model.errors import UsageError
from pixelproof.model.job import Job
from pixelproof.model.observation import Observation
from pixelproof.model.resize import Grid
from pixelproof.model.result import install_command
from pixelproof.model.scenario import CLIP_CONTROL, CONTROL, Scenario, clips, pictures
from pixelproof.model.surface import Limit, Surface
from pixelproof.model.traits import Traits
from pixelproof.model.video import INSTALL
from pixelproof.staging.applicability import limits_of, restrict_to_surface
from pixelproof.targets import load_target

_MOST_REPEATED = 200  # earlier scenarios, when a hang or a death does not come again alone
_ONLY_ONCE = Limit(
    "", "it happened once, and not again in a new worker; the machine may be busy", advisory=True
)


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
        return f"the framework's video decoder is broken ({error.failure.summary}): {INSTALL}"


class SurfaceRunner:
    def __init__(
        self,
        connection: Connection,
        surface: Surface,
        defects: Iterable[Defect],
        scratch: tuple[Path, ...],
    ) -> None:
        self.connection, self._scratch = connection, scratch
        self._version = connection.identity().version
        self.surface = as_found(surface, connection)
        self._limits = limits_of(self.surface, self._version)
        self._defects = [defect for defect in defects if surface.name in defect.surfaces]
        self.base: BaseRunner | None = None
        self.came_back: set[str] = set()  # the known defects that the base does not have
        self._witnessed: dict[str, Fingerprints] = {}
        self._cached: dict[Scenario, ScenarioResult] = {}
        self._classified: dict[Scenario, ScenarioResult] = {}
        self._earlier: deque[Scenario] = deque(maxlen=_MOST_REPEATED)

    def control(self) -> ScenarioResult:
        """Run one plain image, which is also the witness of a defect that lets nothing through."""
        return self.run_cached(self.surface.control)

    def run(self, scenario: Scenario) -> ScenarioResult:
        """Run a scenario. A new hang or death counts only if a new worker shows it too."""
        return self._against_base(self._with_combined(self._run_with_retry(scenario, self._covers)))

    def run_cached(self, witness: Scenario) -> ScenarioResult:
        """Like `run`, but without a second call where the witness has run already."""
        if witness not in self._classified:
            result = self._witness_result(witness)
            again = [
                each if each.limit is _ONLY_ONCE else self._classify(each.violation, self._covers)
                for each in result.classified
            ]
            result = self._with_combined(replace(result, classified=again))
            self._classified[witness] = self._against_base(result)
        return self._classified[witness]

    def run_once(self, scenario: Scenario, timeout: float | None = None) -> ScenarioResult:
        """Like `run`, but without the second try, which would make shrinking slow."""
        return self._against_base(self._with_combined(self._run(scenario, self._covers, timeout)))

    def run_in_new_worker(self, scenarios: Sequence[Scenario]) -> ScenarioResult:
        """Run the scenarios as a replay would, after the control, and return the last result."""
        return self._with_combined(self._run_after_control(scenarios, self._covers))

    def plain_traits(self, like: Scenario) -> Traits:
        """Return the traits of a plain image or clip, which say nothing about a finding."""
        plain = CLIP_CONTROL if any(clips(like)) and not any(pictures(like)) else CONTROL
        layout, _ = restrict_to_surface(plain, [0], self.surface, self._version, self._scratch)
        return layout.traits[0][0] - {"video"} if layout else frozenset()

    def _against_base(self, result: ScenarioResult) -> ScenarioResult:
        any_row = bool(self.surface.trainer)
        return self.base.with_inherited(result, any_row=any_row) if self.base else result

    def _with_combined(self, result: ScenarioResult) -> ScenarioResult:
        """Mark the new violations that are only several known defects at once."""
        run = cache(lambda scenario: self._run(scenario, self._covers))

        def explained(new: Classified) -> Classified:
            violation = new.violation
            triggers = ((d, each) for d in self._defects for each in removals_for(d, violation))
            removals = [each for defect, each in triggers if self._witness_marks(defect)]
            shown: dict[str, Classified] = {}
            for simpler in one_trigger_each(result.scenario, removals):
                for each in run(simpler).classified:
                    if violation.row is None or each.violation.row in (None, violation.row):
                        if each.status == "new":
                            return new
                        shown |= {each.defect.id: each} if each.defect else {}
            first, *others = [*shown.values()] or [new]
            # A bad row raises before most defects can show, unless another one has replaced it.
            is_known = others or (shown and violation.bad_row)
            return replace(first, violation=violation) if is_known else new

        marked = [explained(each) if each.status == "new" else each for each in result.classified]
        return replace(result, classified=marked)

    def _run_with_retry(self, scenario: Scenario, covers: Covers) -> ScenarioResult:
        first = self._run(scenario, covers)
        if not (first.fatal and first.new):
            self._earlier.append(scenario)
            return first
        if self.surface.trainer:  # each job has a new process
            earlier, alone = [], self._run(scenario, covers)
        else:
            earlier = [each for each in self._earlier if each != self.surface.control]
            self._earlier.clear()
            self.connection.worker.stop()
            alone = self._run_after_control([scenario], covers)
        if alone.fatal:
            return replace(alone, was_retried=True)
        if earlier:  # a leak, say, shows only after many calls
            self.connection.worker.stop()
            if self._run_after_control([*earlier, scenario], covers).fatal:
                return replace(first, was_retried=True, needs_earlier_calls=True)
        once = [each.violation for each in first.new if each.violation.kind in ("hang", "crash")]
        alone.classified += (Classified(each, "advisory", limit=_ONLY_ONCE) for each in once[-1:])
        return alone

    def _run_after_control(self, scenarios: Sequence[Scenario], covers: Covers) -> ScenarioResult:
        """Return the result of the last scenario, or of the first that hangs or dies."""
        if scenarios[0] != self.surface.control:
            self._run(self.surface.control, resembles)
        for scenario in scenarios:
            if (result := self._run(scenario, covers)).fatal and result.new:
                break
        return result

    def _run(
        self, scenario: Scenario, covers: Covers, timeout: float | None = None
    ) -> ScenarioResult:
        runner = ScenarioRunner(
            result=ScenarioResult(scenario),
            surface=self.surface,
            version=self._version,
            scratch=self._scratch,
            observe=lambda job: self._observe(job, timeout),
            classify=lambda violation: self._classify(violation, covers),
        )
        try:
            runner.run()
        except OSError as error:  # ours: the framework's own come back as observations
            for folder in self._scratch:
                check_room(folder, str(error))
            raise UsageError(f"cannot stage files: {error}; try another --scratch") from None
        self._set_aside_missing_packages(runner.result)
        return runner.result

    def _set_aside_missing_packages(self, result: ScenarioResult) -> None:
        """Count the rows that failed for lack of a package as not run, and not as findings."""
        module, usual = load_target(self.connection.spec).module, self._usual_output()
        packages = [package_behind(each.violation, module, usual) for each in result.classified]
        pairs = list(zip(result.classified, packages, strict=True))
        if rows := {each.violation.row for each, package in pairs if package}:
            count = result.rows if None in rows else min(len(rows), result.rows)
            result.classified = [each for each, package in pairs if not package]
            result.missing_packages = set(filter(None, packages))
            result.not_applicable[f"not run: {install_command(result.missing_packages)}"] += count
            result.rows -= count

    def _observe(self, job: Job, timeout: float | None) -> Observation:
        observation = self.connection.observe(self.surface, job, timeout)
        return replace(observation, usual_output=self._usual_output())

    def _usual_output(self) -> str:
        control = self._cached.get(self.surface.control)
        return control.output if control and control.ok else ""

    def _classify(self, violation: Violation, covers: Covers) -> Classified:
        shortened = without_scratch(violation, self._scratch)
        return classify(shortened, self._defects, self._limits, covers)

    def _covers(self, defect: Defect, violation: Violation) -> bool:
        """Whether the entry covers the violation. Its witness runs when it is first needed."""
        marks = fingerprints(defect, violation)
        return bool(marks and marks & self._witness_marks(defect))

    def _witness_marks(self, defect: Defect) -> Fingerprints:
        """Return how the witness fails here. With no marks, the entry excuses nothing."""
        if defect.id not in self._witnessed:
            marks = witnessed(defect, self._violations_of)
            if marks and self.base and self.base.had_fixed(defect):
                self.came_back.add(defect.id)
                marks = frozenset()
            self._witnessed[defect.id] = marks
        return self._witnessed[defect.id]

    def _violations_of(self, witness: Scenario) -> list[Violation]:
        return [each.violation for each in self._witness_result(witness).classified]

    def _witness_result(self, witness: Scenario) -> ScenarioResult:
        if witness not in self._cached:
            self._cached[witness] = self._run_with_retry(witness, resembles)
        return self._cached[witness]
