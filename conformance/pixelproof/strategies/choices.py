"""Picking one of a few things: by Hypothesis, or by dice that Hypothesis has seeded."""

from collections.abc import Callable, Sequence
from functools import cache
from math import ceil
from random import Random
from typing import Any

from hypothesis import strategies as st

Choose = Callable[[Sequence[Any]], Any]

# Hypothesis favours the start of a wider range, and mixes in numbers from the source of whatever
# is imported, so that a seed would not repeat its search.
_WIDEST_DRAW = 100


@cache
def _position(length: int) -> st.SearchStrategy[int]:
    return st.sampled_from(range(length))


def by_hypothesis(draw: st.DrawFn) -> Choose:
    """Each choice shrinks towards the first."""

    def choose(choices: Sequence[Any]) -> Any:
        if len(choices) > _WIDEST_DRAW:
            stride = ceil(len(choices) / _WIDEST_DRAW)
            choices = choices[choose(range(stride)) :: stride]
        return choices[draw(_position(len(choices)))]

    return choose


def by_dice(draw: st.DrawFn) -> Choose:
    """For the rows of a crowd: drawing a picture costs nearly as much as loading it."""
    return Random(by_hypothesis(draw)(range(_WIDEST_DRAW**4))).choice
