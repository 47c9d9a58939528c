"""The suite's state in each process that runs tests, and how a test's findings reach the Result."""

import json
import time
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import msgspec
import pytest
from hypothesis.configuration import set_hypothesis_home_dir

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result, Run, exit_code
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Surface
from pixelproof.laws.selection import MARKERS, marker_of
from pixelproof.pytest_plugin import Checker, Outcome
from pixelproof.reports.text import printable
from pixelproof.runner.plan import make_plans
from pixelproof.runner.scratch import NoRoom
from pixelproof.runner.session import Session
from pixelproof.runner.settings import Settings
from pixelproof.runner.surface_check import Purpose, SurfaceCheck

SUITE = pytest.StashKey["Suite"]()


class Suite:
    """A pytest plugin that orders our tests, and attaches their findings to their reports."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.session = settings, Session(settings)
        self.plans = {plan.spec: plan for plan in make_plans(settings)}
        self.errors: set[str] = set()  # the set-up errors that have failed a test
        self._searches: list[pytest.Item] = []
        set_hypothesis_home_dir(Path(settings.scratch[0], "hypothesis"))

    def seconds_for(self, search: pytest.Item) -> float:
        """Share what is left of --budget among the searches that are left."""
        left = len(self._searches) - self._searches.index(search)
        processes = getattr(search.config, "workerinput", {}).get("workercount", 1)
        return ((self.settings.deadline or 0) - time.time()) * min(1, processes / left)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, None, None]:
        others = [item for item in items if not suite_marker(item)]
        # pytest makes a skipped placeholder of a test that has no surface to run on.
        ours = [item for item in items if suite_marker(item) and _surface_of(item)]
        items[:] = others + sorted(ours, key=self._position)
        yield
        self._searches = _marked(items, "search") + [
            item for item in _marked(items, "job") if not suite_marker(item).args
        ]
        self._searches.sort(key=items.index)
        self.session.reported_controls.update(map(_surface_of, _marked(items, "control")))

    def _position(self, item: Any) -> tuple[int, int, int]:
        """Sort one surface after the other, each from its control to its witnesses."""
        target = item.callspec.params["target"]
        return (
            list(self.plans).index(target),
            self.plans[target].target.surfaces.index(_surface_of(item)),
            list(MARKERS).index(suite_marker(item).name),
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if suite_marker(item):
            checker = (item.funcargs or {}).get("pixelproof") if report.when == "call" else None
            shares = Result(checker.shares if checker else [])
            # As text, it survives the way back from a pytest-xdist worker.
            report.pixelproof = json.dumps(msgspec.to_builtins(shares))
            verdicts = AssertionError, pytest.fail.Exception
            is_verdict = report.failed and call.excinfo.errisinstance(verdicts)
            report.internal_error = report.failed and not (is_verdict and exit_code(shares))
        return report

    def pytest_sessionfinish(self) -> None:
        self.session.close()


class SuiteChecker(Checker):
    """The fixture in one of our tests. It uses the run's options, and keeps what it finds."""

    def __init__(self, suite: Suite, purpose: Purpose) -> None:
        self._suite, self._purpose = suite, purpose
        self.shares: list[Run] = []

    def check(
        self,
        target: str,
        surface: str | Surface,
        scenarios: Scenario | Iterable[Scenario],
        **options: Any,
    ) -> Outcome:
        __tracebackhide__ = True
        try:
            return super().check(target, surface, scenarios, **options)
        except UsageError as error:
            self.shares.append(Run(self._suite.plans[target].target.name, errors=[str(error)]))
            if isinstance(error, NoRoom):
                self._suite.session.no_room = error
            if str(error) in self._suite.errors:
                pytest.skip("an earlier test has failed with the same set-up error")
            self._suite.errors.add(str(error))
            message = printable(f"set-up error: {error}")
            raise pytest.fail.Exception(message, pytrace=False) from None
        finally:
            self.shares.append(self._check.share())

    def _start(self, settings: Settings, surface: str) -> SurfaceCheck:
        plan = self._suite.plans[settings.targets[0]]
        self._check = SurfaceCheck(self._suite.session, plan, plan.surface(surface), self._purpose)
        return self._check


def suite_marker(item: Any) -> Any:
    """Return the marker that says what one of our tests is for. Any other test has none."""
    return marker_of(item.iter_markers()) if item.path.parent == Path(__file__).parent else None


def _marked(items: list[Any], name: str) -> list[Any]:
    return [item for item in items if (marker := suite_marker(item)) and marker.name == name]


def _surface_of(item: Any) -> Any:
    surface = item.callspec.params["surface"]
    return surface if isinstance(surface, Surface) else None
