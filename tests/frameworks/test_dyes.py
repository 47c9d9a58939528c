"""A dye is found in any layout, and what is wrong with it is counted."""

import numpy as np
import pytest

from pixelproof import Returned

pytestmark = pytest.mark.on("unirl", "==0.2.0")


@pytest.fixture
def ledger():
    from pixelproof.simulator.dyes import Ledger

    return Ledger()


def dye_of(ledger, level):
    return ledger.encode(Returned(None, [np.full((2, 2, 3), level, np.uint8)]), 4, 8, 12)


def as_tokens(latents):
    return latents.view(4, 4, 2, 6, 2).permute(1, 3, 0, 2, 4).reshape(24, 16)


def test_one_image_has_one_dye(ledger):
    assert dye_of(ledger, 1).equal(dye_of(ledger, 1))
    assert not set(dye_of(ledger, 1).flatten().tolist()) & set(dye_of(ledger, 2).flatten().tolist())


def test_a_dye_is_found_whole_among_noise_in_another_layout(ledger):
    import torch

    _, own = dye_of(ledger, 1), dye_of(ledger, 2)
    tokens = torch.cat([torch.linspace(-50, 50, 160).view(10, 16), as_tokens(own)])
    assert ledger.found_in([tokens, torch.arange(9)]) == {ledger.dyes[1]: 0}


@pytest.mark.parametrize(
    "harmed",
    [lambda x: x[:3], lambda x: x.flip(-1), lambda x: x.flip(-2), lambda x: x.transpose(1, 2)],
)
def test_a_dye_that_is_cut_or_turned_is_misplaced(ledger, harmed):
    [misplaced] = ledger.found_in([harmed(dye_of(ledger, 1))]).values()
    assert misplaced > 0
