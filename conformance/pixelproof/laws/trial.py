"""The `trial` fixture: what a test of the suite can do, and how it ends."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

import pytest

from pixelproof.core.cases import Named
from pixelproof.core.errors import UsageError
from pixelproof.core.known import Defect
from pixelproof.core.result import Run, fails
from pixelproof.core.scenario import Scenario
from pixelproof.core.surface import Surface
from pixelproof.engine.ledger import Behaviours, Ledger
from pixelproof.engine.settings import EXAMPLES, Settings
from pixelproof.reporting.terminal import describe
from pixelproof.strategies import scenarios
from pixelproof.strategies.draw import examples


@dataclass
class Trial:
    ledger: Ledger
    settings: Settings
    share: Callable[[], float]  # of a time budget, in seconds

    @property
    def drives(self) -> int:
        return len(self.settings.scratch)

    def control(self, surface: Surface) -> None:
        with self._concluding(surface):
            self.ledger.control(surface)

    def case(self, surface: Surface, named: Named) -> None:
        with self._concluding(surface, deterministic=True):
            self.ledger.check(surface, [named.case.scenario], "cases", named.handle, keep=True)

    def witness(self, defect: Defect) -> None:
        with self._concluding(None, deterministic=True):
            self.ledger.witness(defect)

    def sweep(
        self,
        surface: Surface,
        law: str,
        every: Iterable[Scenario],
        behaviours: Behaviours = lambda outcome: (),
    ) -> None:
        with self._concluding(surface):
            self.ledger.check(surface, every, law, behaviours=behaviours)

    def search(
        self, surface: Surface, law: str, *, vary: Collection[str], again: Sequence[str] = ("",)
    ) -> None:
        """Judge random scenarios. Known defects are counted, and the search goes on past them."""
        strategy = scenarios(surface, vary=vary, again=again, drives=self.drives)
        key = f"{self.settings.seed} {surface.name} {law}"
        if self.settings.deadline is None:
            drawn = examples(strategy, key, ceil(EXAMPLES[self.settings.profile] * surface.effort))
        else:
            stop = time.monotonic() + self.share()
            drawn = takewhile(lambda _: time.monotonic() < stop, examples(strategy, key, None))
        self.sweep(surface, law, drawn)

    @contextmanager
    def _concluding(self, surface: Surface | None, deterministic: bool = False) -> Iterator[None]:
        if surface is not None and not self._applies(surface):
            pytest.skip(f"not applicable: {surface.name} is in releases {surface.versions}")
        with self._setting_up():
            yield
        _conclude(self.ledger.close(), self.settings.strict, deterministic)

    def _applies(self, surface: Surface) -> bool:
        with self._setting_up():
            return self.ledger.applies(surface)

    @contextmanager
    def _setting_up(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.ledger.fail(error)
            raise pytest.fail.Exception(f"set-up error: {error}", pytrace=False) from None


def _conclude(run: Run, strict: bool, deterministic: bool) -> None:
    failing = [each for each in run.findings if fails(each, strict)]
    problems = ["\n".join(describe(finding, run)) for finding in failing]
    problems += [f"{each} no longer reproduces: remove its entry" for each in run.stale]
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)
    known = sorted({finding.known_id for finding in run.findings if finding.known_id})
    if known and deterministic:
        pytest.xfail(f"known: {', '.join(known)}")
    reasons = [reason for counts in run.surfaces for reason in counts.not_applicable]
    if not any(counts.rows for counts in run.surfaces):
        pytest.skip(f"not applicable: {'; '.join(reasons) or 'this surface takes no such input'}")
