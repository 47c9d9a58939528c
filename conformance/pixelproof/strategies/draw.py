"""Run a strategy for its examples. Judging and shrinking happen on whole scenarios, elsewhere."""

from collections.abc import Iterator
from itertools import count
from typing import TypeVar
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

    collect()
    return drawn[1:]  # each round opens with the same, simplest example
