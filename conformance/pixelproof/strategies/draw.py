"""Run a strategy for its examples. Judging and shrinking happen on whole scenarios, elsewhere."""

from collections.abc import Iterator
from itertools import count
from typing import TypeVar
from zlib import crc32

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

T = TypeVar("T")
# Past ten examples Hypothesis starts to mutate earlier ones; short rounds keep them independent.
_ROUND = settings(
    max_examples=10,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


def examples(strategy: st.SearchStrategy[T], key: str) -> Iterator[T]:
    """An endless stream, the same for the same key."""
    for number in count():
        drawn = _round(strategy, crc32(f"{key} {number}".encode()))
        yield from drawn[1:] or drawn  # each round opens with the same, simplest example


def _round(strategy: st.SearchStrategy[T], number: int) -> list[T]:
    drawn: list[T] = []

    @seed(number)
    @_ROUND
    @given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    collect()
    return drawn
