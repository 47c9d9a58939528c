"""What came of one scenario on one surface."""

from collections import Counter
from dataclasses import dataclass, field

from pixelproof.catalogue.classify import Classified
from pixelproof.judge.agreement import PassedImages
from pixelproof.model.laws import Law
from pixelproof.model.scenario import Scenario


@dataclass
class Outcome:
    """Row ids are positions in `scenario`, whatever was set aside."""

    scenario: Scenario
    classified: list[Classified] = field(default_factory=list)
    passed: PassedImages = field(default_factory=dict)  # in the first trial
    not_applicable: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    images: int = 0
    checks: Counter[Law] = field(default_factory=Counter)
    fatal: bool = False  # the worker hung or died
    output: str = ""  # of the last call

    @property
    def sound(self) -> bool:
        """Whether something was judged, and nothing that is required failed."""
        return bool(self.rows) and all(each.status == "advisory" for each in self.classified)
