"""What is the same in every run: the control, the named cases and the witnesses."""

import pytest


@pytest.mark.control
def test_control(pixelproof, target, surface):
    """One plain image arrives. If it does not, the surface's other tests are skipped."""
    pixelproof.check(target, surface, surface.control).assert_ok()


@pytest.mark.case
def test_case(pixelproof, target, surface, case):
    """A stored scenario shows nothing new."""
    outcome = pixelproof.check(target, surface, case.case.scenario)
    outcome.assert_ok()
    if outcome.known:
        pytest.xfail(f"known: {', '.join(sorted(outcome.known))}")


@pytest.mark.witness
def test_witness(pixelproof, target, surface, defect):
    """A known defect shows only its recorded symptom, and not on the releases that fixed it."""
    outcome = pixelproof.check(target, surface, defect.witness)
    outcome.assert_ok()
    assert not outcome.stale, f"{defect.id} no longer reproduces: remove its entry"
    if outcome.known:
        pytest.xfail(f"known: {', '.join(sorted(outcome.known))}")
