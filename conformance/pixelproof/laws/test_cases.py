"""What is the same in every run: the control, the named cases and the witnesses."""

from pixelproof.core.cases import Named
from pixelproof.core.known import Defect
from pixelproof.core.surface import Surface
from pixelproof.laws.trial import Trial


def test_control(trial: Trial, surface: Surface) -> None:
    """One plain image arrives."""
    trial.control(surface)


def test_case(trial: Trial, surface: Surface, case: Named) -> None:
    trial.case(surface, case)


def test_witness(trial: Trial, defect: Defect) -> None:
    """A known defect shows only its recorded symptom, and not on the releases that fixed it."""
    trial.witness(defect)
