"""What is the same in every run: the control, the named cases and the witnesses."""

from pixelproof.catalogue.cases import NamedCase
from pixelproof.catalogue.defects import Defect
from pixelproof.laws.checks import Check
from pixelproof.model.surface import Surface


def test_control(check: Check, surface: Surface) -> None:
    """One plain image arrives."""
    check.control(surface)


def test_case(check: Check, surface: Surface, case: NamedCase) -> None:
    check.case(surface, case)


def test_witness(check: Check, defect: Defect) -> None:
    """A known defect shows only its recorded symptom, and not on the releases that fixed it."""
    check.witness(defect)
