"""Picking one of a few things: by Hypothesis, or by dice that Hypothesis has seeded."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from hypothesis import strategies as st

Choose = Callable[[Sequence[Any]], Any]


@cache
def _position(length: int) -> st.SearchStrategy[int]:
    return st.sampled_from(range(length))


def by_hypothesis(draw: st.DrawFn) -> Choose:
    """Each choice shrinks towards the first."""
    return lambda choices: choices[draw(_position(len(choices)))]


def by_dice(draw: st.DrawFn) -> Choose:
    """For the rows of a crowd: drawing a picture costs nearly as much as loading it."""
    return draw(st.randoms(use_true_random=True)).choice
