"""`--base`: run a surface's scenarios on the commit that a change starts from."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Protocol

import numpy as np

from pixelproof.api.conditions import meets
from pixelproof.api.kinds import STOPPING
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Surface
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect
from pixelproof.runner import worker_tasks
from pixelproof.runner.base_commit import BaseCommit, top_level_name
from pixelproof.runner.connection import Connection, SetUpError
from pixelproof.runner.scenario_runner import ScenarioResult

_WHERE = re.compile(r" \(in \S+ \S+\)")  # a change may move or rename the code that raises


class Runner(Protocol):
    connection: Connection

    def control(self) -> ScenarioResult: ...

    def run(self, scenario: Scenario) -> ScenarioResult: ...


class BaseRunner:
    """Answers questions about one surface on the base. `start` is called when that is needed."""

    def __init__(
        self, commit: BaseCommit, surface: Surface, head: Connection, start: Callable[[], Runner]
    ) -> None:
        self._commit, self._surface, self._head = commit, surface, head
        self._runner = cache(start)
        self._result = lru_cache(8)(self._run)
        self._foreign = ""  # a file of the change that the base has imported

    def runs(self, scenario: Scenario) -> bool:
        """Whether the base has the surface, and all the packages that this scenario needs."""
        before = self._result(scenario)
        is_moved = before and any(
            failure.wrong_name and not failure.where for failure in before.failures
        )
        return bool(before and not before.absences and not is_moved)

    def fails_alike(self, scenario: Scenario, violation: Violation) -> bool:
        """Whether the base fails in the same way on the same row. A job may hit any row."""
        before = self._result(scenario)
        earlier = [classified.violation for classified in before.classified] if before else []
        alike = (old for old in earlier if self._surface.trainer or old.row == violation.row)
        if any(_is_same_failure(old, violation) for old in alike):
            return True
        # A crash that the change has fixed hid this row, and others show the very same mistake.
        is_hidden = bool(before and _stops_at(before, violation.row))
        return is_hidden and any(_is_same_mistake(old, violation) for old in earlier)

    def why_not_its_own(self) -> str:
        """Say why the base's results may be those of the change, if they may."""
        if files := self._commit.changed_dependencies:
            name = files[0].relative_to(self._commit.top).as_posix()
            why = f"the change touches {name}, and the base cannot run with its own libraries"
        elif self._foreign:
            why = f"the base imports the change's {self._foreign}"
        else:
            return ""
        return f"{why}, so nothing counts as inherited"

    def doubt_about(self, scenario: Scenario, violation: Violation) -> str:
        """Say why a violation that is not inherited may still be older than the change."""
        before, name = self._result(scenario), self._commit.name
        if before is None:
            return f"{name} cannot run this surface"
        if self.fails_alike(scenario, violation):
            return self.why_not_its_own()
        if _stops_at(before, violation.row):
            return f"on {name} this input stops at another error, which may hide an older fault"
        return ""

    def had_fixed(self, defect: Defect) -> bool:
        """Whether the base passes a witness. It is run only if the change could have broken it."""
        before = self._result(defect.witness) if self._is_near(defect) else None
        return bool(before and before.clears(defect))

    def _is_near(self, defect: Defect) -> bool:
        files, modules = self._commit.changed_files, self._commit.changed_modules
        if any(file.name in defect.cause for file in files):
            return True
        if any(file.is_relative_to(self._commit.package) for file in set(files) - set(modules)):
            return True  # such as a configuration
        if self._surface.trainer:  # a job imports in a process of its own
            return bool(modules)
        return bool(modules and self._head.set_up("", "", worker_tasks.imported, modules, []))

    def _run(self, scenario: Scenario) -> ScenarioResult | None:
        """Return None if the base cannot be imported, or lacks the surface."""
        try:
            connection = self._runner().connection
            if connection.connect(self._surface):
                return None
            result = self._runner().control()  # its output tells a complaint from the usual lines
            if scenario != self._surface.control:
                result = self._runner().run(scenario)
            modules = self._commit.changed_modules
            names = sorted(set(map(top_level_name, modules)))
            if file := connection.set_up("", "", worker_tasks.imported, modules, names):
                self._foreign = file.relative_to(self._commit.top).as_posix()
        except SetUpError:
            return None
        failed = [ruled for ruled in result.classified if not ruled.violation.left_over]
        return replace(result, classified=failed)


def _stops_at(result: ScenarioResult, row: int | None) -> bool:
    """Whether a row, or with None any row, was lost before its images could be compared."""
    for classified in result.classified:
        stopped = classified.violation.row
        if classified.violation.kind in STOPPING:
            if row in (None, stopped):
                return True
            if (
                stopped is None
                and row is not None
                and meets(result.traits.get(row, ()), classified.when)
            ):
                return True
    return False


def _is_same_failure(one: Violation, two: Violation) -> bool:
    """Whether two commits went wrong in the same way, on the same input."""
    exceptions = {violation.raised[0].types[0] for violation in (one, two) if violation.raised}
    if one.kind != two.kind or len(exceptions) > 1:
        return False
    if one.kind == "crash":
        return one.cause == two.cause or _WHERE.sub("", one.actual) == _WHERE.sub("", two.actual)
    is_same_image = np.array_equal(one.pictures[1], two.pictures[1])  # type: ignore[arg-type]
    return (one.cause, one.signature) == (two.cause, two.signature) and is_same_image


def _is_same_mistake(one: Violation, two: Violation) -> bool:
    """Whether the judge names one mistake, such as a flip. `other pixels` could be any."""
    is_named = one.kind not in STOPPING and not one.cause.startswith("other ")
    return is_named and (one.kind, one.cause, one.signature) == (two.kind, two.cause, two.signature)
