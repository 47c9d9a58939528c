"""Picking one of a few things: by Hypothesis, or by a Random that Hypothesis has seeded."""

from collections.abc import Callable, Sequence
from functools import cache
from math import ceil
from random import Random
from typing import Any, TypeVar

from hypothesis import strategies as st

Choose = Callable[[Sequence[Any]], Any]
T = TypeVar("T")

# Hypothesis favours the start of a wider range, and mixes in numbers from the source of whatever
# is imported, so that a seed would not repeat its search.
_WIDEST_DRAW = 100


@cache
def _position(length: int) -> st.SearchStrategy[int]:
    return st.sampled_from(range(length))


def by_hypothesis(draw: st.DrawFn) -> Choose:
    """Let Hypothesis make each choice, which then shrinks towards the first."""

    def choose(choices: Sequence[Any]) -> Any:
        if len(choices) > _WIDEST_DRAW:
            stride = ceil(len(choices) / _WIDEST_DRAW)
            choices = choices[choose(range(stride)) :: stride]
        return choices[draw(_position(len(choices)))]

    return choose


def seeded_by(choose: Choose) -> Choose:
    """Make choices with a seeded Random, for the rows of a large scenario.

    Hypothesis takes nearly as long to draw an image as a framework takes to load it.
    """
    return Random(choose(range(_WIDEST_DRAW**4))).choice


def strategy_of(build: Callable[[Choose], T]) -> st.SearchStrategy[T]:
    """Turn a function that makes choices into a strategy."""

    @st.composite
    def drawn(draw: st.DrawFn) -> T:
        return build(by_hypothesis(draw))

    return drawn()
