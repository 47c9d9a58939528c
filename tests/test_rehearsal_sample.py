"""Which rows a rehearsal takes, and for which other rows they speak."""

from pathlib import Path

import pytest

from pixelproof.api.data_format import Flaw, Rehearsed
from pixelproof.audit.rehearsal import Group, next_sample

FAILS = Rehearsed("lost", Flaw("it raises", ""))


def rehearsed(tokens, fails, is_scored=True):
    """Return the rows that are called lost, those left undecided, and how many were tried."""
    group = Group(tokens, [(Path("a"), number) for number in range(len(tokens))], is_scored)
    while sample := next_sample([group], 256 if group.outcomes else 64):
        for _, at in sample:
            group.outcomes[at] = FAILS if fails(at) else Rehearsed()
    representatives = list(enumerate(group.representatives()))
    lost = [at for at, by in representatives if by is not None and group.outcomes[by].effect]
    return lost, [at for at, by in representatives if by is None], len(group.outcomes)


@pytest.mark.parametrize("fails", [False, True])
def test_a_sample_speaks_for_rows_that_fare_alike(fails):
    assert rehearsed([100] * 5000, lambda at: fails) == (list(range(5000)) if fails else [], [], 64)


@pytest.mark.parametrize("limit", [700, 1096])
def test_a_limit_of_the_job_itself_is_found(limit):
    tokens = [100 + at // 5 for at in range(5000)]
    lost, undecided, _ = rehearsed(tokens, lambda at: tokens[at] > limit)
    assert (lost, undecided) == ([at for at in range(5000) if tokens[at] > limit], [])


def test_rows_that_fail_for_their_content_speak_for_no_other():
    assert rehearsed([100] * 5000, lambda at: at % 3 == 0) == (list(range(0, 5000, 3)), [], 5000)


def test_a_row_that_passes_speaks_for_none_that_the_reward_has_not_scored():
    assert rehearsed([100] * 500, lambda at: at == 201, is_scored=False) == ([201], [], 500)


def test_each_group_gives_its_longest_row_first():
    groups = [Group([10, 20, 30_000], [(Path("a"), n)] * 3) for n in range(3)]
    assert [at for _, at in next_sample(groups, 64)] == [2, 2]
