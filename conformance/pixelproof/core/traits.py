"""Traits: words for what is special about an input. Limits and known defects are written in them.

A condition is a list of terms separated by spaces, all of which must hold. A term is a trait,
`a|b` for either, or `not:a`. `any:a` holds when some image or row of the scenario has trait `a`.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import get_args

from pixelproof.core import scenario as spec
from pixelproof.core.filesystem import is_undecodable
from pixelproof.core.forms import FAMILIES, FORMS
from pixelproof.core.scenario import Picture, Row, Scenario

Traits = frozenset[str]

_OF_PICTURE: dict[str, Callable[[Picture], object]] = {
    "alpha": lambda picture: picture.mode.endswith("A"),
    "exif": lambda picture: picture.orientation != 1,
    "bad": lambda picture: picture.damage != "none",
    "max-pixels": lambda picture: picture.max_pixels,
    "resize-to": lambda picture: picture.resize_to,
    "narrow": lambda picture: max(picture.size) > 4 * min(picture.size),
    "photo": lambda picture: picture.size[0] * picture.size[1] >= 50_000,
    "aspect-over-200": lambda picture: max(picture.size) > 200 * min(picture.size),
    "other-drive": lambda picture: picture.other_drive,
}
_OF_REFERENCE: dict[str, Callable[[str], object]] = {
    "escapes": re.compile("%[0-9A-Fa-f]{2}").search,
    "non-ascii": lambda reference: not reference.isascii(),
    "double-colon": lambda reference: "::" in reference,
}
_OF_NAME: dict[str, Callable[[str], object]] = {
    "edge-space": lambda name: name != name.strip(),
    "undecodable": is_undecodable,
    "name-starts-with-http": lambda name: name.startswith("http"),
    "name-like-a-scheme": re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:").match,
}
_OF_DATA_PATH: dict[str, Callable[[str], object]] = {
    "data-glob": re.compile(r"[*?]|\[.*\]").search,
    "data-double-colon": lambda path: "::" in path,
    "data-undecodable": is_undecodable,
}
_OF_ROW: dict[str, Callable[[Row], object]] = {
    "many-images": lambda row: len(row.images) > 1,
    "row-mixed-sizes": lambda row: len({picture.size for picture in row.images}) > 1,
    "text-only": lambda row: not row.images,
    "non-ascii": lambda row: not row.text.isascii(),
}
_OF_SCENARIO: dict[str, Callable[[Scenario], object]] = {
    "bom": lambda scenario: scenario.bom,
    "crlf": lambda scenario: scenario.crlf,
    "legacy-locale": lambda scenario: scenario.legacy_locale,
    "shards": lambda scenario: min(scenario.shards, len(scenario.rows)) > 1,
    "mixed-sizes": lambda scenario: len({p.size for p in spec.pictures(scenario)}) > 1,
    "mixed-counts": lambda scenario: len({len(row.images) for row in scenario.rows}) > 1,
    "first-row-text-only": lambda scenario: not scenario.rows[0].images,
}
_VALUES: dict[str, Iterable[str]] = {
    "form": FORMS,
    "family": FAMILIES,
    "mode": get_args(spec.Mode),
    "format": get_args(spec.Format),
    "blank": get_args(spec.Blank),
    "container": get_args(spec.Container),
    "operation": get_args(spec.OperationName),
}
VOCABULARY = frozenset(
    ("image", "repeated-turn", "alone-in-shard", *_OF_PICTURE, *_OF_REFERENCE, *_OF_NAME)
).union(
    _OF_DATA_PATH,
    _OF_ROW,
    _OF_SCENARIO,
    (f"{key}:{value}" for key, values in _VALUES.items() for value in values),
)


def check_condition(condition: str) -> None:
    for word in re.findall(r"[^\s|]+", condition):
        if word.removeprefix("not:").removeprefix("any:") not in VOCABULARY:
            raise ValueError(
                f"{word!r} is not a trait; choose from {', '.join(sorted(VOCABULARY))}"
            )


def meets(traits: Iterable[Traits], condition: str) -> bool:
    """Whether one of the trait sets meets the whole condition."""
    terms = _parse(condition)
    return any(
        all(any((word in held) == wanted for word, wanted in term) for term in terms)
        for held in traits
    )


@lru_cache(maxsize=1024)
def _parse(condition: str) -> list[list[tuple[str, bool]]]:
    return [
        [(word.removeprefix("not:"), not word.startswith("not:")) for word in term.split("|")]
        for term in condition.split()
    ]


def _holding(tests: dict[str, Callable[..., object]], subject: object) -> set[str]:
    return {trait for trait, test in tests.items() if test(subject)}


def picture_traits(picture: Picture, reference: str) -> set[str]:
    form = FORMS[picture.form]
    traits = {"image", f"form:{picture.form}", f"family:{form.family}"}
    traits |= {f"mode:{picture.mode}", f"format:{picture.format}"}
    traits |= _holding(_OF_PICTURE, picture)
    if form.spell:
        traits |= _holding(_OF_REFERENCE, reference)
        traits |= _holding(_OF_NAME, picture.name) | _holding(_OF_NAME, picture.folder)
    return traits


def data_path_traits(path: str) -> set[str]:
    return _holding(_OF_DATA_PATH, path)


def conversations(scenario: Scenario) -> list[int]:
    """For each row, the position of the row that opened its conversation."""
    openers: list[int] = []
    for position, row in enumerate(scenario.rows):
        openers.append(openers[-1] if row.follows and openers else position)
    return openers


def traits_by_row(
    scenario: Scenario, references: list[list[str]], data_path: str
) -> list[tuple[Traits, ...]]:
    """One set for each image of each row; a text-only row has one set of its own."""
    turns = list(zip(conversations(scenario), (row.text for row in scenario.rows), strict=True))
    own, spans = [], spec.shard_spans(scenario)
    for position, (row, spelled) in enumerate(zip(scenario.rows, references, strict=True)):
        shared = _holding(_OF_ROW, row)
        if turns[position] in turns[position + 1 :]:
            shared.add("repeated-turn")
        if range(position, position + 1) in spans:
            shared.add("alone-in-shard")
        each = list(map(picture_traits, row.images, spelled)) or [{f"blank:{row.blank}"}]
        own.append([traits | shared for traits in each])
    context = _holding(_OF_SCENARIO, scenario) | data_path_traits(data_path)
    context |= {f"container:{scenario.container}"}
    context |= {f"operation:{operation.name}" for operation in scenario.operations}
    context |= {f"any:{trait}" for trait in set().union(*(t for row in own for t in row))}
    return [tuple(frozenset(traits | context) for traits in row) for row in own]
