"""Gathers each test's share into the Result, in the process that steers the run."""

import json
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from pixelproof.engine.plan import make_plans
from pixelproof.engine.scratch import make_scratch, remove_scratch
from pixelproof.engine.settings import Settings
from pixelproof.model.result import Result, Run, exit_code, merge
from pixelproof.reporting import terminal


class Collector:
    """Merges the tests' shares.

    It also owns the scratch folders, so that they go even if a pytest-xdist worker is killed.
    """

    def __init__(
        self,
        settings: Settings,
        progress: Callable[[int, int, str], None] = lambda done, total, test: None,
        started: float | None = None,
    ) -> None:
        self._plans = make_plans(settings)
        self.settings = replace(settings, scratch=make_scratch(settings.scratch))
        self._progress, self._started = progress, started or time.time()
        self._runs = {each.target.name: Run(each.target.name) for each in self._plans}
        self._done = self._total = 0
        self.problems: list[str] = []  # of pixelproof or pytest, not of a framework
        self.interrupted = False

    def close(self) -> None:
        remove_scratch(self.settings.scratch)

    def result(self) -> Result:
        return Result([self._finished(run) for run in self._runs.values()])

    def _finished(self, run: Run) -> Run:
        settings, complete = self.settings, self._done == self._total and not self.interrupted
        errors = [*run.errors, *self.problems]
        judged = sum(
            each.laws.get("cases", 0) if settings.cases else each.rows for each in run.surfaces
        )
        if complete and not errors and not judged:
            reasons = sorted({reason for each in run.surfaces for reason in each.not_applicable})
            errors = [f"nothing was judged: {'; '.join(reasons) or 'no test was selected'}"]
        alone = len(self._runs) == 1
        return replace(
            run,
            platform=sys.platform,
            python=platform.python_version(),
            profile=settings.profile,
            seeds=[settings.seed],
            strict=settings.strict,
            complete=complete,
            errors=errors,
            seconds=replace(run.seconds, total=time.time() - self._started)
            if alone
            else run.seconds,
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["pixelproof"] = json.dumps(msgspec.to_builtins(self.settings))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._total = len(ids)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._total = len(session.items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        share = getattr(report, "pixelproof", None)
        part = msgspec.convert(json.loads(share), Run) if share else None
        if part:
            so_far = self._runs[part.target]
            known = so_far if so_far.path else part  # a test that failed early knows no version
            both = (replace(run, version=known.version, path=known.path) for run in (so_far, part))
            [self._runs[part.target]] = merge(both)
        if report.failed and not getattr(report, "concluded", False):
            self.problems.append(f"internal error in {report.head_line}:\n{report.longreprtext}")
        if report.when == "teardown":
            self._done += 1
            self._progress(self._done, self._total, report.nodeid.partition("::")[2])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(f"internal error in {report.nodeid}:\n{report.longreprtext}")

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Exit 2 after an error. Otherwise pytest's own code stands, also after -x."""
        result = self.result()
        if not session.config.option.collectonly and any(run.errors for run in result.runs):
            session.exitstatus = exit_code(result)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not config.option.collectonly:
            terminalreporter.write_sep("=", "pixelproof")
            terminalreporter.write_line(terminal.render(self.result()))
