"""Run scenarios on one surface, with the known defects and limits that apply to it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from pixelproof.catalogue.classify import Classified, Covers, classify
from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import Fingerprints, Search, fingerprints, resembles, witnessed
from pixelproof.engine import worker_tasks
from pixelproof.engine.connection import Connection, SetUpError
from pixelproof.engine.scenario_runner import ScenarioResult, ScenarioRunner
from pixelproof.engine.scratch import check_room, without_scratch
from pixelproof.judge.violation import Violation
from pixelproof.model.errors import UsageError
from pixelproof.model.job import Job
from pixelproof.model.observation import Observation
from pixelproof.model.resize import Grid
from pixelproof.model.scenario import Scenario
from pixelproof.model.surface import Limit, Surface
from pixelproof.model.traits import Traits
from pixelproof.model.video import INSTALL
from pixelproof.staging.applicability import limits_of, restrict_to_surface


def as_found(surface: Surface, connection: Connection) -> Surface:
    """Return the surface with just the limits and resizes that hold for the code at hand."""

    def resolved(grid: Grid) -> Grid:
        by = grid.by if connection.holds(surface, grid.by_versions, grid.holds) else ""
        return replace(grid, by=by, by_versions="", holds=None)

    limits = [
        replace(limit, versions="")
        for limit in surface.limits
        if connection.holds(surface, limit.versions, limit.holds)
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
        search: Search,
    ) -> None:
        self.connection, self._scratch, self._search = connection, scratch, search
        self._version = connection.identity().version
        self.surface = as_found(surface, connection)
        self._limits = limits_of(self.surface, self._version)
        self._defects = [defect for defect in defects if surface.name in defect.surfaces]
        self._witnessed: dict[str, Fingerprints] = {}
        self._witness_outcomes: dict[Scenario, ScenarioResult] = {}

    def control(self) -> ScenarioResult:
        """Run one plain image, which is also the witness of a defect that lets nothing through."""
        return self.run_witness(self.surface.control)

    def run(self, scenario: Scenario, timeout: float | None = None) -> ScenarioResult:
        return self._run(scenario, self._covers, timeout)

    def run_witness(self, witness: Scenario) -> ScenarioResult:
        """Like `run`, but without a second call where the witness has run already."""
        outcome = self._witness_outcome(witness)
        again = [self._classify(each.violation, self._covers) for each in outcome.classified]
        return replace(outcome, classified=again)

    def plain_traits(self) -> Traits:
        """Return the traits of the control, which say nothing about a finding."""
        layout, _ = restrict_to_surface(
            self.surface.control, [0], self.surface, self._version, self._scratch
        )
        return layout.traits[0][0] if layout else frozenset()

    def _run(
        self, scenario: Scenario, covers: Covers, timeout: float | None = None
    ) -> ScenarioResult:
        trials = ScenarioRunner(
            outcome=ScenarioResult(scenario),
            surface=self.surface,
            version=self._version,
            scratch=self._scratch,
            observe=lambda job: self._observe(job, timeout),
            classify=lambda violation: self._classify(violation, covers),
        )
        try:
            trials.run()
        except OSError as error:  # ours: the framework's own come back as observations
            for folder in self._scratch:
                check_room(folder, str(error))
            raise UsageError(f"cannot stage files: {error}; try another --scratch") from None
        return trials.outcome

    def _observe(self, job: Job, timeout: float | None) -> Observation:
        observation = self.connection.observe(self.surface, job, timeout)
        control = self._witness_outcomes.get(self.surface.control)
        usual = control.output if control and control.sound else ""
        return replace(observation, usual_output=usual)

    def _classify(self, violation: Violation, covers: Covers) -> Classified:
        shortened = without_scratch(violation, self._scratch)
        return classify(shortened, self._defects, self._limits, covers)

    def _covers(self, defect: Defect, violation: Violation) -> bool:
        """Whether the entry covers the violation. Its witness runs when it is first needed."""
        marks = fingerprints(defect, violation, self._search)
        if marks and defect.id not in self._witnessed:
            self._witnessed[defect.id] = witnessed(defect, self._violations_of, self._search)
        return bool(marks and marks & self._witnessed[defect.id])

    def _violations_of(self, witness: Scenario) -> list[Violation]:
        return [each.violation for each in self._witness_outcome(witness).classified]

    def _witness_outcome(self, witness: Scenario) -> ScenarioResult:
        if witness not in self._witness_outcomes:
            covers = partial(resembles, search=self._search)
            self._witness_outcomes[witness] = self._run(witness, covers)
        return self._witness_outcomes[witness]
