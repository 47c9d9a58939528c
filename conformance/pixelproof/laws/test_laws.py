"""The laws. The judge applies all of them to every scenario; each search aims at one."""

from typing import get_args

from pixelproof.laws.checks import Check
from pixelproof.model.scenario import LimitTrial
from pixelproof.model.surface import Surface


def test_law_pixels(check: Check, surface: Surface) -> None:
    """Each image returns bit for bit at its own size, or resized only as the surface declares."""
    check.search(surface, "pixels", vary={"names", "looks", "contents"})


def test_law_rows(check: Check, surface: Surface) -> None:
    """Each valid row returns once, unflagged, with its own text and its own images in order."""
    check.search(surface, "rows", vary={"names", "texts"})


def test_law_form(check: Check, surface: Surface) -> None:
    """One picture gives one result, in whichever form it came."""
    check.search(surface, "form", vary={"looks"}, again=["form"])


def test_law_company(check: Check, surface: Surface) -> None:
    """A row's result does not depend on its batch mates, and a batch acts like a list."""
    check.search(surface, "company", vary={"sizes", "operations"}, again=["reversed", "halved"])


def test_law_repeat(check: Check, surface: Surface) -> None:
    """Asking twice gives the same answer, and leaves the input as it was."""
    check.search(surface, "repeat", vary=(), again=["unchanged", "unchanged", "rewritten"])


def test_law_bad_rows(check: Check, surface: Surface) -> None:
    """A missing or corrupt image may raise or be flagged, and harms no other row."""
    check.search(surface, "bad rows", vary={"damage"})


def test_law_tokens(check: Check, surface: Surface) -> None:
    """Placeholders, token types and position ids fit the row's own images, in their places."""
    check.search(surface, "tokens", vary={"sizes", "many-images", "messages"})


def test_law_limits(check: Check, surface: Surface) -> None:
    """A row is kept exactly when it fits, and no cut parts an image's tokens from its pixels."""
    check.search(surface, "limits", vary={"sizes", "tools"}, again=get_args(LimitTrial))


def test_law_rollout(check: Check, surface: Surface) -> None:
    """The inference server is sent the pictures that training gets."""
    check.search(surface, "rollout", vary={"many-images", "messages", "tools"})
