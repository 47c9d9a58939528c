"""The arguments of the suite's tests."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from math import ceil

import pytest
from hypothesis.strategies import SearchStrategy

from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Surface
from pixelproof.laws.selection import parameters, purpose_of
from pixelproof.laws.suite import SUITE, SuiteChecker, suite_marker
from pixelproof.pytest_plugin import Checker
from pixelproof.runner.settings import EXAMPLES
from pixelproof.strategies import scenarios
from pixelproof.strategies.aspects import Again, Aspect
from pixelproof.strategies.draw import examples
from pixelproof.strategies.training_jobs import jobs


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Give a marked test its `target` and `surface`, and its `case` or `defect`."""
    if marker := suite_marker(metafunc.definition):
        suite = metafunc.config.stash.get(SUITE, None)  # there is none without --target
        plans = suite.plans.values() if suite else ()
        found = [
            parameter
            for plan in plans
            if suite
            for parameter in parameters(marker, plan, suite.settings)
        ]
        further = {"case": ["case"], "witness": ["defect"]}.get(marker.name, [])
        metafunc.parametrize(["target", "surface", *further], found)


@pytest.fixture
def pixelproof(pixelproof: Checker, request: pytest.FixtureRequest) -> Checker:
    """The public fixture. In a marked test it also shrinks, saves and reports its findings."""
    if not (marker := suite_marker(request.node)):
        return pixelproof
    suite, params = request.config.stash[SUITE], request.node.callspec.params
    plan = suite.plans[params["target"]]
    return SuiteChecker(suite, purpose_of(marker, request.node.originalname, plan, params))


@pytest.fixture
def drives(request: pytest.FixtureRequest) -> int:
    """The number of drives that have a --scratch folder."""
    return len(request.config.stash[SUITE].settings.scratch)


@pytest.fixture
def draw(
    request: pytest.FixtureRequest, surface: Surface, drives: int
) -> Callable[..., Iterator[Scenario]]:
    """Draw random scenarios for the surface: as many as the profile or the budget allows."""

    def drawn(*, vary: Collection[Aspect], again: Sequence[Again] = ("",)) -> Iterator[Scenario]:
        strategy = scenarios(surface, vary=vary, again=again, drives=drives)
        return _examples(request, surface, strategy, suite_marker(request.node).kwargs["law"])

    return drawn


@pytest.fixture
def random_jobs(request: pytest.FixtureRequest, surface: Surface) -> Iterator[Scenario]:
    """Random jobs for a trainer, in the same way."""
    return _examples(request, surface, jobs(surface), "jobs")


def _examples(
    request: pytest.FixtureRequest, surface: Surface, strategy: SearchStrategy[Scenario], name: str
) -> Iterator[Scenario]:
    suite = request.config.stash[SUITE]
    settings = suite.settings

    def search(seed: int, profile: str | None) -> Iterator[Scenario]:
        total = ceil(EXAMPLES[profile] * surface.effort) if profile else None
        return examples(strategy, f"{seed} {surface.name} {name}", total)

    if settings.deadline is None:
        yield from search(settings.seed, settings.profile)
    else:
        stop = time.monotonic() + suite.seconds_for(request.node)
        yield from search(0, "ci")  # however little time is left
        if time.monotonic() < stop:
            yield from takewhile(lambda _: time.monotonic() < stop, search(settings.seed, None))
