"""The grammar of `when`, in which limits and known defects name their inputs.

condition = term term ...          all must be true
term      = test | test | ...      one must be true
test      = [not:] [any:] trait    any: it is true somewhere in the scenario
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pixelproof.api.traits import OPEN_TRAITS, VOCABULARY, Traits


@dataclass(frozen=True)
class TraitTest:
    trait: str
    negated: bool
    anywhere: bool

    def is_true(self, traits: Traits) -> bool:
        present = self.trait in traits or (self.anywhere and f"any:{self.trait}" in traits)
        return present != self.negated


Condition = tuple[tuple[TraitTest, ...], ...]


@cache
def parse_condition(when: str) -> Condition:
    """Parse `when`. A word that is no trait raises a ValueError that lists the traits."""
    terms = re.sub(r"\s*\|\s*", "|", when).split()
    return tuple(tuple(_parse_test(word) for word in term.split("|") if word) for term in terms)


def _parse_test(word: str) -> TraitTest:
    scoped = word.removeprefix("not:")
    trait = scoped.removeprefix("any:")
    if trait not in VOCABULARY and not trait.startswith(tuple(OPEN_TRAITS)):
        raise ValueError(f"{word!r} is not a trait; choose from {', '.join(sorted(VOCABULARY))}")
    return TraitTest(trait, negated=scoped != word, anywhere=trait != scoped)


def meets(trait_sets: Iterable[Traits], when: str) -> bool:
    """Whether one of the sets meets the whole condition."""
    condition = parse_condition(when)
    return any(
        all(any(test.is_true(traits) for test in term) for term in condition)
        for traits in trait_sets
    )
