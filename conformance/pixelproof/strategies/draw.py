"""Run a strategy for its examples. Judging and shrinking happen on whole scenarios, elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import TypeVar
from unittest import mock
from zlib import crc32

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

T = TypeVar("T")
# Past ten examples Hypothesis starts to mutate earlier ones; short rounds keep them independent.
_LONGEST_ROUND = 9


def examples(strategy: st.SearchStrategy[T], key: str, total: int | None) -> Iterator[T]:
    """Yield `total` examples, or an endless stream. The same key gives the same ones."""
    for done in count(0, _LONGEST_ROUND) if total is None else range(0, total, _LONGEST_ROUND):
        size = _LONGEST_ROUND if total is None else min(_LONGEST_ROUND, total - done)
        yield from _round(strategy, crc32(f"{key} {done}".encode()), size)


def _round(strategy: st.SearchStrategy[T], number: int, size: int) -> list[T]:
    drawn: list[T] = []

    @seed(number)
    @settings(
        max_examples=size + 1,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    with _without_local_constants():
        collect()
    return drawn[1:]  # each round opens with the same, simplest example


def _without_local_constants() -> AbstractContextManager[object]:
    """Keep Hypothesis from drawing the constants that it finds in code outside site-packages.

    With them, a seed would give other scenarios after each edit of a checkout. It has no setting.
    """
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    if providers is None or not hasattr(providers, "_get_local_constants"):
        return nullcontext()
    return mock.patch.multiple(
        providers, create=True, _get_local_constants=providers.Constants, CONSTANTS_CACHE={}
    )
