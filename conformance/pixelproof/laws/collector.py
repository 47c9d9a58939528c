"""Gathers each test's share into the Result, in the process that controls the run."""

import json
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from pixelproof.api.result import (
    Result,
    Run,
    add_runs,
    compared_no_image,
    exit_code,
    fails,
    names_by_reason,
)
from pixelproof.reports import terminal
from pixelproof.runner.availability import not_run_error
from pixelproof.runner.plan import make_plans
from pixelproof.runner.scratch import make_scratch, remove_scratch
from pixelproof.runner.session import check_targets_load
from pixelproof.runner.settings import Settings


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
        self.settings = replace(settings, scratch=make_scratch(settings.scratch))
        try:
            check_targets_load(self.settings)
            self._plans = make_plans(settings)
        except BaseException:
            self.close()
            raise
        self._progress, self._started = progress, started or time.time()
        self._runs = {plan.target.name: Run(plan.target.name) for plan in self._plans}
        self._done = self._total = 0
        self.problems: list[str] = []  # of pixelproof or pytest, not of a framework
        self.interrupted = False
        self._ran_ours = False

    def close(self) -> None:
        remove_scratch(self.settings.scratch)

    def result(self) -> Result:
        return Result([self._finished(run) for run in self._runs.values()])

    def _finished(self, run: Run) -> Run:
        settings = self.settings
        has_stopped = settings.exit_first and any(
            fails(finding, settings.strict) for r in self._runs.values() for finding in r.findings
        )
        complete = has_stopped or (self._done == self._total and not self.interrupted)
        not_run = names_by_reason((counts.name, counts.not_run) for counts in run.surfaces)
        errors = [*run.errors, *self.problems]
        errors += (not_run_error(run.target, not_run[why], why, settings.known) for why in not_run)
        if complete and not (errors or has_stopped):
            errors = _unchecked(run, settings)
        alone = len(self._runs) == 1
        return replace(
            run,
            platform=sys.platform,
            python=platform.python_version(),
            profile=settings.profile,
            seeds=[settings.seed],
            strict=settings.strict,
            overrides=list(settings.overrides),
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
        if shares := getattr(report, "pixelproof", None):
            self._ran_ours = True
            for part in msgspec.convert(json.loads(shares), Result).runs:
                self._runs[part.target] = add_runs(self._runs[part.target], part)
        is_worker_crash = report.when not in ("setup", "call", "teardown")
        if is_worker_crash or getattr(report, "internal_error", False):
            self.problems.append(f"internal error in {report.head_line}:\n{report.longreprtext}")
        if report.when == "teardown":
            self._done += 1
            self._progress(self._done, self._total, report.head_line or "")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(f"internal error in {report.nodeid}:\n{report.longreprtext}")

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Exit 2 after an error. Otherwise pytest's own code stands, also after -x."""
        result = self.result()
        if self._has_verdict(session.config) and any(run.errors for run in result.runs):
            session.exitstatus = exit_code(result)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self._has_verdict(config):
            terminalreporter.write_sep("=", "pixelproof")
            terminalreporter.write_line(
                terminal.render(self.result(), verbose=config.option.verbose > 0)
            )

    def _has_verdict(self, config: pytest.Config) -> bool:
        """There is none if pytest only collected, or ran only a user's own tests."""
        return not config.option.collectonly and (self._ran_ours or not self._done)


def _unchecked(run: Run, settings: Settings) -> list[str]:
    """Return an error for a run that would pass without having checked anything."""
    called = [counts for counts in run.surfaces if counts.rows]
    if settings.overrides and not any(counts.layer == "trainer" for counts in called):
        why = sorted({counts.inapplicable for counts in run.surfaces if counts.layer == "trainer"})
        reasons = "; ".join(filter(None, why)) or "no training job was selected"
        return [f"no job ran with --set {' '.join(settings.overrides)}: {reasons}"]
    if not any(counts.laws.get("cases") or not settings.cases for counts in called):
        why = sorted({reason for counts in run.surfaces for reason in counts.not_applicable})
        return [f"nothing was judged: {'; '.join(why) or 'no test was selected'}"]
    would_pass = not any(fails(finding, settings.strict) for finding in run.findings)
    is_replay = settings.cases and not settings.known  # of a defect that may let nothing through
    if would_pass and not is_replay and all(map(compared_no_image, called)):
        ids = sorted({finding.known_id for finding in run.findings if finding.known_id})
        return [f"no image was compared: not even a plain one gets past {', '.join(ids)}"]
    return []
