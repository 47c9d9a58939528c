"""What a seed draws: the same every time, and evenly."""

import sys

from hypothesis import strategies as st

from pixelproof.strategies.choices import by_hypothesis
from pixelproof.strategies.draw import examples
from tests.support import execute, write

DRAW = """
from pixelproof import strategies
from pixelproof.strategies.draw import examples
from pixelproof.frameworks import load_target
from zlib import crc32

for surface in load_target("verl").surfaces[::4]:
    for scenario in examples(strategies.scenarios(surface, vary=["names", "sizes"]), "one", 6):
        print(crc32(ascii(scenario).encode()))
"""


def one_of(choices):
    return st.composite(lambda draw: by_hypothesis(draw)(choices))()


def test_a_seed_draws_the_same_whatever_else_is_imported(tmp_path):
    write(tmp_path / "host.py", f"NUMBERS = {list(range(0, 3000, 7))}")
    alone = execute(tmp_path, [sys.executable, "-c", DRAW])
    hosted = execute(tmp_path, [sys.executable, "-c", f"import host\n{DRAW}"])
    assert len(set(alone.out.split())) > 6, alone
    assert hosted.out == alone.out


def test_a_long_list_is_drawn_from_evenly():
    drawn = list(examples(one_of(range(2400)), "tests", 900))
    assert 0.4 < sum(each >= 1200 for each in drawn) / len(drawn) < 0.6


def test_every_entry_of_a_long_list_can_be_drawn():
    assert set(examples(one_of(range(131)), "tests", 4000)) >= set(range(1, 131))
