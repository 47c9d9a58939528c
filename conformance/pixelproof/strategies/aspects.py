"""What a strategy can be asked to vary, and how a scenario can be run again."""

from collections.abc import Iterable
from typing import Literal, get_args

from pixelproof.api.errors import check_choice
from pixelproof.api.forms import FORMS
from pixelproof.api.scenario import PLAIN, SecondTrial

Aspect = Literal[
    # Of an image
    "names",
    "sizes",
    "large",
    "looks",
    "contents",
    "sharing",
    "options",
    "damage",
    "drives",
    # Of a row
    "many-images",
    "text-only",
    "texts",
    "turns",
    "messages",
    "any-role",
    "tools",
    "agents",
    # Of a scenario
    "forms",
    "shards",
    "text-files",
    "data-names",
    "operations",
    "inline",
    "uniform",
    "clips",
]
# No second trial, one of the same rows, or one in any other form.
Again = Literal["", SecondTrial, "form"]


def check_aspects(vary: Iterable[str]) -> None:
    for aspect in vary:
        check_choice("an aspect to vary", aspect, get_args(Aspect))


def check_forms(forms: Iterable[str]) -> None:
    for form in forms:
        check_choice("a form", form, (PLAIN, *FORMS))
