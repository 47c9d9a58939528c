"""`--base`: the commit that a change starts from, and which violations it has too."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from pixelproof.catalogue.classify import Classified
from pixelproof.catalogue.defects import Defect
from pixelproof.engine import worker_tasks
from pixelproof.engine.connection import Connection, SetUpError
from pixelproof.engine.git import git
from pixelproof.engine.identity import Identity
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.judge.violation import Violation
from pixelproof.model.errors import UsageError
from pixelproof.model.scenario import Scenario

_WHERE = re.compile(r" \(in \S+ \S+\)")  # a change may move or rename the code that raises


@dataclass(frozen=True)
class Base:
    top: Path  # of the repository
    package: Path  # the framework's own folder in it
    commit: str

    def write_to(self, folder: Path) -> Path:
        """Write the commit's files, and return the folder from which the package is imported."""
        index = {"GIT_INDEX_FILE": str(folder / "index")}  # in place of the user's
        git(self.top, "read-tree", self.commit, **index)
        git(self.top, "checkout-index", "--all", f"--prefix={folder.as_posix()}/base/", **index)
        package = folder / "base" / self.package.relative_to(self.top)
        if not package.exists():
            raise UsageError(f"--base {self.commit[:9]}: it has no {package.name}, or git lacks it")
        return package.parent

    @cached_property
    def changed_files(self) -> list[Path]:
        """The package's files that differ from the base by more than comments and layout."""
        names = git(self.top, "diff", "--name-only", "-z", self.commit, "--", str(self.package))
        return [self.top / name for name in names.split("\0") if name and self._differs(name)]

    def _differs(self, name: str) -> bool:
        try:
            texts = git(self.top, "show", f"{self.commit}:{name}"), (self.top / name).read_bytes()
            return len({ast.dump(ast.parse(each)) for each in texts}) > 1
        except (OSError, SyntaxError, ValueError):  # it is gone, or is no Python
            return True


def base_of(identity: Identity, module: str, reference: str) -> Base:
    """Find the commit in the repository that the framework was imported from."""
    if not identity.commit:
        raise UsageError(f"--base needs a git checkout, and {identity.path} is not in one")
    path = Path(identity.path).resolve()
    package = (path, *path.parents)[module.count(".")]
    top = Path(git(package.parent, "rev-parse", "--show-toplevel")).resolve()
    commit = git(top, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    if not commit:
        raise UsageError(
            f"--base {reference}: {top} has no such commit; in a shallow checkout, fetch it first"
        )
    return Base(top, package, commit)


class Runner(Protocol):
    def run_once(self, scenario: Scenario, timeout: float | None = None) -> ScenarioResult: ...


class BaseRunner:
    """Runs one surface's scenarios on the base."""

    def __init__(self, base: Base, head: Connection, start: Callable[[], Runner]) -> None:
        self._base, self._head, self._start = base, head, cache(start)
        self._run = lru_cache(8)(self._run_anew)

    def with_inherited(self, result: ScenarioResult, *, any_row: bool) -> ScenarioResult:
        """Mark the new violations that the base has too. A trainer may hit `any_row` with one."""
        before = self._run(result.scenario) if result.new else None
        if before is None:
            return result

        def marked(each: Classified) -> Classified:
            own, earlier = each.violation, (old.violation for old in before.classified)
            alike = (old for old in earlier if any_row or old.row == own.row)
            is_old = each.status == "new" and any(_is_same_failure(old, own) for old in alike)
            return replace(each, status="inherited") if is_old else each

        return replace(result, classified=list(map(marked, result.classified)))

    def had_fixed(self, defect: Defect) -> bool:
        """Whether the base passes a witness. It is run only if the change could have broken it."""
        files = self._base.changed_files
        is_near = any(file.name in defect.cause for file in files) or (
            files and self._head.set_up("", "", worker_tasks.imports_any, files)
        )
        return bool(is_near and (before := self._run(defect.witness)) and before.ok)

    def _run_anew(self, scenario: Scenario) -> ScenarioResult | None:
        try:
            return self._start().run_once(scenario)
        except SetUpError:  # the base does not have this surface
            return None


def _is_same_failure(one: Violation, two: Violation) -> bool:
    """Whether two commits went wrong in the same way, on the same input."""
    if (
        one.kind != two.kind
        or len({each.raised[0].types[0] for each in (one, two) if each.raised}) > 1
    ):
        return False
    if one.kind == "crash":
        return one.cause == two.cause or _WHERE.sub("", one.actual) == _WHERE.sub("", two.actual)
    is_same_image = np.array_equal(one.pictures[1], two.pictures[1])  # type: ignore[arg-type]
    return (one.cause, one.manner) == (two.cause, two.manner) and is_same_image
