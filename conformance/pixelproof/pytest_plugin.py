"""The `pixelproof` fixture: run scenarios on a surface from any pytest test.

Load it with `pytest_plugins = ["pixelproof.pytest_plugin"]`. It adds no option and no marker, and
changes only the tests that use the fixture.

PYTEST_DONT_REWRITE: it has no assert statement, and may be imported before pytest loads it.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import hypothesis
import msgspec
import pytest
from msgspec.structs import replace

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Finding, Run, fails
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Surface
from pixelproof.reports.outline import describe
from pixelproof.runner.plan import TargetPlan, make_plans
from pixelproof.runner.scratch import make_scratch, remove_scratch
from pixelproof.runner.session import Session
from pixelproof.runner.settings import DEFAULT_TIMEOUT, Settings
from pixelproof.runner.surface_check import Purpose, SurfaceCheck


class Outcome:
    """What a check found. The comparisons themselves are in `checks/judge.py`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        counts = run.surfaces[0]
        self.findings: list[Finding] = run.findings
        self.new = [finding for finding in run.findings if finding.status == "new"]
        self.known = {finding.known_id for finding in run.findings if finding.known_id}
        self.stale = run.stale  # the host's known defects whose witness has passed
        self.rows, self.images = counts.rows, counts.images  # how many were judged
        self.not_applicable = counts.not_applicable  # rows that were not, by reason

    def assert_ok(self, *, strict: bool = False) -> None:
        """Fail on any new finding. With `strict`, fail on known defects too."""
        __tracebackhide__ = True
        failing = [
            finding for finding in self.findings if fails(finding, strict or self._run.strict)
        ]
        if failing:
            raise AssertionError("\n\n".join(map(self._describe, failing)))

    def _describe(self, finding: Finding) -> str:
        what = f"known defect {finding.known_id}" if finding.known_id else "new finding"
        heading = f"{finding.kind} on {finding.surface} ({what})"
        return "\n".join([heading, *describe(finding, self._run)])

    def __repr__(self) -> str:
        found = [
            finding.known_id or f"{finding.status} {finding.kind}" for finding in self.findings
        ]
        return f"<Outcome: {self.rows} rows, {self.images} images, findings {found}>"


class Checker:
    """The value of the `pixelproof` fixture. It keeps each framework imported in a subprocess."""

    def __init__(self) -> None:
        self._sessions: dict[Settings, tuple[Session, TargetPlan]] = {}

    def check(
        self,
        target: str,
        surface: str | Surface,
        scenarios: Scenario | Iterable[Scenario],
        *,
        known: str | Path | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Outcome:
        """Give one scenario, or several, to a surface of a framework, and judge what comes back.

        `known` is your own known-defect file. If no row can be judged, the test is skipped with
        the reason; under `@given`, only that example is rejected.
        """
        __tracebackhide__ = True
        settings = Settings(targets=(target,), known=str(known) if known else None, timeout=timeout)
        check = self._start(settings, surface if isinstance(surface, str) else surface.name)
        check.run(map(_validated, [scenarios] if isinstance(scenarios, Scenario) else scenarios))
        outcome = Outcome(check.share())
        if not (outcome.rows or outcome.findings):
            if check.is_available and hypothesis.currently_in_test_context():
                hypothesis.reject()
            reasons = "; ".join(outcome.not_applicable) or "there is no scenario for this surface"
            pytest.skip(f"nothing was checked: {reasons}")
        return outcome

    def close(self) -> None:
        for session, _ in self._sessions.values():
            session.close()
            remove_scratch(session.settings.scratch)

    def _start(self, settings: Settings, surface: str) -> SurfaceCheck:
        if settings not in self._sessions:
            [plan] = make_plans(settings)
            self._sessions[settings] = Session(replace(settings, scratch=make_scratch([]))), plan
        session, plan = self._sessions[settings]
        return SurfaceCheck(session, plan, plan.surface(surface), Purpose())


def _validated(scenario: Scenario) -> Scenario:
    """Check the values as a case file's are checked, and turn lists into tuples."""
    try:
        return msgspec.convert(msgspec.to_builtins(scenario), Scenario)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"the scenario is not valid: {error}") from None


@pytest.fixture(scope="session")
def pixelproof() -> Iterator[Checker]:
    """Run scenarios on a framework: `pixelproof.check(target, surface, scenario).assert_ok()`."""
    with closing(Checker()) as checker:
        yield checker


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Turn off Hypothesis's deadline in a test that uses the fixture.

    The first check imports the framework, which takes seconds. A check has its own time-out.
    """
    test = getattr(item, "function", None)
    # No public call changes the settings of a test that has some. Hypothesis's plugin does this.
    current = getattr(test, "_hypothesis_internal_use_settings", None)
    if current and "pixelproof" in getattr(item, "fixturenames", ()):
        vars(test)["_hypothesis_internal_use_settings"] = hypothesis.settings(
            current, deadline=None
        )
