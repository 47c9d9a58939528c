"""The `check` fixture: what a test of the suite can do, and how it ends."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from math import ceil

import pytest

from pixelproof.catalogue.cases import NamedCase
from pixelproof.catalogue.defects import Defect
from pixelproof.engine.availability import absence_of
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.result_builder import Behaviours, ResultBuilder
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.scratch import NoRoom
from pixelproof.engine.session import Session
from pixelproof.engine.settings import EXAMPLES
from pixelproof.model.errors import UsageError
from pixelproof.model.laws import Law
from pixelproof.model.result import Run, fails
from pixelproof.model.scenario import Scenario
from pixelproof.model.surface import Surface
from pixelproof.reporting.terminal import describe
from pixelproof.reporting.text import printable
from pixelproof.strategies import scenarios
from pixelproof.strategies.aspects import Again, Aspect
from pixelproof.strategies.draw import examples

ABANDONED = "not run, after a hang or a death on this surface"


class Check:
    """Runs one test's scenarios. `budget` gives the seconds that a timed search may take."""

    def __init__(
        self, session: Session, plan: TargetPlan, test: str, budget: Callable[[], float]
    ) -> None:
        self._session, self._plan, self._budget = session, plan, budget
        self.result = ResultBuilder(session, plan, test)
        self.drives = len(session.settings.scratch)

    def control(self, surface: Surface) -> None:
        with self._concluding(surface):
            outcome = self._run(surface, surface.control, law="control", is_witness=True)
            if outcome.sound and not outcome.images:
                problem = "compared nothing, even for a plain image"
                raise UsageError(f"the surface {surface.name} {problem}")
            if not outcome.rows:
                reasons = ", ".join(outcome.not_applicable)
                raise UsageError(f"the surface {surface.name} takes no plain image: {reasons}")

    def case(self, surface: Surface, named: NamedCase) -> None:
        with self._concluding(surface, xfail_known=True):
            outcome = self._run(surface, named.case.scenario, law="cases", case=named.handle)
            if self._session.settings.cases:
                self.result.add_replay(named.handle, outcome)
                for defect in self._plan.defects:
                    if defect.id == named.handle:
                        self.result.add_witness(defect, [outcome])

    def witness(self, defect: Defect) -> None:
        with self._concluding(None, xfail_known=True):
            outcomes = [
                self._run(surface, defect.witness, law="cases", case=defect.id, is_witness=True)
                for surface in self._plan.witness_surfaces(defect)
                if self._applies(surface)
            ]
            self.result.add_witness(defect, outcomes)

    def sweep(
        self,
        surface: Surface,
        law: Law,
        every: Iterable[Scenario],
        behaviours: Callable[[ScenarioResult], Behaviours] = lambda outcome: (),
    ) -> None:
        """Judge each scenario in turn. Known defects are counted, and the loop goes on."""
        with self._concluding(surface):
            for scenario in every:
                if surface in self._session.abandoned:
                    self.result.add_not_applicable(surface, ABANDONED, len(scenario.rows))
                else:
                    self._run(surface, scenario, law=law, behaviours=behaviours)

    def search(
        self,
        surface: Surface,
        law: Law,
        *,
        vary: Collection[Aspect],
        again: Sequence[Again] = ("",),
    ) -> None:
        """Judge random scenarios: as many as the profile says, or until the budget is spent."""
        settings = self._session.settings
        strategy = scenarios(surface, vary=vary, again=again, drives=self.drives)
        key = f"{settings.seed} {surface.name} {law}"
        if settings.deadline is None:
            drawn = examples(strategy, key, ceil(EXAMPLES[settings.profile] * surface.effort))
        else:
            stop = time.monotonic() + self._budget()
            drawn = takewhile(lambda _: time.monotonic() < stop, examples(strategy, key, None))
        self.sweep(surface, law, drawn)

    def _run(
        self,
        surface: Surface,
        scenario: Scenario,
        *,
        law: str,
        case: str = "",
        is_witness: bool = False,
        behaviours: Callable[[ScenarioResult], Behaviours] = lambda outcome: (),
    ) -> ScenarioResult:
        runner = self._session.runner(self._plan, surface)
        outcome = runner.run_witness(scenario) if is_witness else runner.run(scenario)
        if outcome.fatal and any(each.status == "new" for each in outcome.classified):
            self._session.abandoned.add(surface)
        self.result.add_outcome(
            surface, outcome, law=law, case=case, behaviours=behaviours(outcome)
        )
        return outcome

    def _applies(self, surface: Surface) -> bool:
        self.result.identify()
        if absence := absence_of(self._session, self._plan, surface):
            self.result.add_absence(surface, absence)
            return False
        self.result.add_control(surface, self._session.runner(self._plan, surface).control())
        return True

    @contextmanager
    def _concluding(self, surface: Surface | None, *, xfail_known: bool = False) -> Iterator[None]:
        """Run the body if the surface applies, then tell pytest how the test ended."""
        settings = self._session.settings
        try:
            if self._session.no_room:
                raise self._session.no_room
            if surface is not None and not self._applies(surface):
                _conclude(self.result.build(), strict=settings.strict, xfail_known=False)
            yield
        except UsageError as error:
            if isinstance(error, NoRoom):
                self._session.no_room = error
            self.result.add_error(error)
            raise pytest.fail.Exception(
                printable(f"set-up error: {error}"), pytrace=False
            ) from None
        _conclude(self.result.build(), strict=settings.strict, xfail_known=xfail_known)


def _conclude(run: Run, *, strict: bool, xfail_known: bool) -> None:
    """Fail, xfail or skip the test. It passes only if rows were judged."""
    failing = [each for each in run.findings if fails(each, strict)]
    problems = ["\n".join(describe(finding, run)) for finding in failing]
    problems += [f"{each} no longer reproduces: remove its entry" for each in run.stale]
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)
    known = sorted({finding.known_id for finding in run.findings if finding.known_id})
    if known and xfail_known:
        pytest.xfail(f"known: {', '.join(known)}")
    reasons = [reason for counts in run.surfaces for reason in counts.not_applicable]
    if not any(counts.rows for counts in run.surfaces):
        pytest.skip(f"not applicable: {'; '.join(reasons) or 'this surface takes no such input'}")
