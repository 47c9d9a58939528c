"""The six laws. The judge applies all of them to every scenario; each search aims at one."""

from pixelproof.laws.checks import Check
from pixelproof.model.surface import Surface


def test_law_pixels(check: Check, surface: Surface) -> None:
    """Each image returns bit for bit at its own size, or resized only as the surface declares."""
    check.search(surface, "pixels", vary={"names", "looks"})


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
    check.search(surface, "repeat", vary=(), again=["unchanged"])


def test_law_bad_rows(check: Check, surface: Surface) -> None:
    """A missing or corrupt image may raise or be flagged, and harms no other row."""
    check.search(surface, "bad rows", vary={"damage"})
