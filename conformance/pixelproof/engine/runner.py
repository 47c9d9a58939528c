"""Run scenarios on one surface, with the known defects and limits that apply to it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pixelproof.catalogue.classify import Classified, Covers, classify
from pixelproof.catalogue.defects import Defect, in_range
from pixelproof.catalogue.matching import Fingerprints, fingerprints, resembles, witnessed
from pixelproof.engine.connection import Connection
from pixelproof.engine.outcome import Outcome
from pixelproof.engine.scratch import without_scratch
from pixelproof.engine.trial import Trials
from pixelproof.judge.violation import Violation
from pixelproof.model.scenario import CONTROL, Scenario
from pixelproof.model.surface import Surface
from pixelproof.model.traits import Traits
from pixelproof.staging.applicability import limits_of, restrict_to_surface


class SurfaceRunner:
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
        self._witness_outcomes: dict[Scenario, Outcome] = {}

    def run(self, scenario: Scenario, timeout: float | None = None) -> Outcome:
        return self._run(scenario, self._covers, timeout)

    def run_witness(self, witness: Scenario) -> Outcome:
        """Like `run`, but without a second call where the witness has run already."""
        outcome = self._witness_outcome(witness)
        again = [self._classify(each.violation, self._covers) for each in outcome.classified]
        return replace(outcome, classified=again)

    def plain_traits(self) -> Traits:
        """Return the traits of the control, which say nothing about a finding."""
        layout, _ = restrict_to_surface(CONTROL, [0], self.surface, self._version, self._scratch)
        return layout.traits[0][0] if layout else frozenset()

    def _run(self, scenario: Scenario, covers: Covers, timeout: float | None = None) -> Outcome:
        trials = Trials(
            outcome=Outcome(scenario),
            surface=self.surface,
            version=self._version,
            scratch=self._scratch,
            observe=lambda job: self.connection.observe(self.surface, job, timeout),
            classify=lambda violation: self._classify(violation, covers),
        )
        trials.run()
        return trials.outcome

    def _classify(self, violation: Violation, covers: Covers) -> Classified:
        shortened = without_scratch(violation, self._scratch)
        return classify(shortened, self._defects, self._limits, covers)

    def _covers(self, defect: Defect, violation: Violation) -> bool:
        """Whether the entry covers the violation. Its witness runs when it is first needed."""
        marks = fingerprints(defect, violation)
        if marks and defect.id not in self._witnessed:
            self._witnessed[defect.id] = witnessed(defect, self._violations_of)
        return bool(marks and marks & self._witnessed[defect.id])

    def _violations_of(self, witness: Scenario) -> list[Violation]:
        return [each.violation for each in self._witness_outcome(witness).classified]

    def _witness_outcome(self, witness: Scenario) -> Outcome:
        if witness not in self._witness_outcomes:
            self._witness_outcomes[witness] = self._run(witness, resembles)
        return self._witness_outcomes[witness]
