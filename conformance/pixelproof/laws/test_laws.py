"""The laws. The judge applies all of them to every scenario; each search aims at one.

`draw` gives random scenarios in which the aspects in `vary` always vary. With `again`, a scenario
runs a second time in that way, and the two results must agree.
"""

from itertools import cycle
from typing import get_args

import pytest
from msgspec.structs import replace

from pixelproof.api.scenario import LimitTrial


@pytest.mark.search(law="pixels")
def test_law_pixels(pixelproof, target, surface, draw):
    """Each image returns bit for bit at its own size, or resized only as the surface declares."""
    scenarios = draw(vary={"names", "looks", "contents"})
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="rows")
def test_law_rows(pixelproof, target, surface, draw):
    """Each valid row returns once, unflagged, with its own text and its own images in order."""
    scenarios = draw(vary={"names", "texts"})
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="form")
def test_law_form(pixelproof, target, surface, draw):
    """One image gives one result, in whichever form it came."""
    scenarios = draw(vary={"looks"}, again=["form"])
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="company")
def test_law_company(pixelproof, target, surface, draw):
    """A row's result does not depend on the other rows, and a batch acts like a list."""
    scenarios = draw(vary={"sizes", "operations"}, again=["reversed", "halved"])
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="repeat")
def test_law_repeat(pixelproof, target, surface, draw):
    """Asking twice gives the same answer, and leaves the input as it was."""
    # In turn, since even the shortest search must have both.
    pairs = zip(draw(vary=()), cycle(["unchanged", "rewritten", "unchanged"]))
    scenarios = (replace(scenario, again=again) for scenario, again in pairs)
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="bad rows")
def test_law_bad_rows(pixelproof, target, surface, draw):
    """A missing or corrupt image may raise or be flagged, and harms no other row."""
    scenarios = draw(vary={"damage"})
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="tokens", needs=lambda surface: surface.processor)
def test_law_tokens(pixelproof, target, surface, draw):
    """Placeholders, token types and position ids fit the row's own images, in their places."""
    scenarios = draw(vary={"sizes", "many-images", "messages"})
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="limits", needs=lambda surface: surface.overlong)
def test_law_limits(pixelproof, target, surface, draw):
    """A row is kept exactly when it fits, and a cut never leaves pixels without their tokens."""
    scenarios = draw(vary={"sizes", "tools"}, again=get_args(LimitTrial))
    pixelproof.check(target, surface, scenarios).assert_ok()


@pytest.mark.search(law="rollout", needs=lambda surface: surface.rollout)
def test_law_rollout(pixelproof, target, surface, draw):
    """The inference server is sent the images that training gets."""
    scenarios = draw(vary={"many-images", "messages", "tools"})
    pixelproof.check(target, surface, scenarios).assert_ok()
