"""Decide what a violation means: a refusal, a known defect, advisory or new."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pixelproof.catalogue.defects import Defect
from pixelproof.judge.violation import Violation
from pixelproof.model.conditions import meets
from pixelproof.model.result import Status
from pixelproof.model.surface import Limit

Covers = Callable[[Defect, Violation], bool]


@dataclass(frozen=True)
class Classified:
    """A violation, with the known defect or the limit that explains it."""

    violation: Violation
    status: Status
    defect: Defect | None = None
    limit: Limit | None = None

    @property
    def when(self) -> str:
        """The traits of the rows to blame. For a new violation that is every row."""
        explanation = self.defect or self.limit
        return explanation.when if explanation else ""


def classify(
    violation: Violation, defects: Iterable[Defect], limits: Iterable[Limit], covers: Covers
) -> Classified:
    applying = [limit for limit in limits if meets(violation.traits, limit.when)]
    for limit in applying:
        crashed = violation.kind in ("crash", "refused")
        if crashed and limit.refusal and re.match(limit.refusal, violation.actual):
            return Classified(replace(violation, kind="refused"), "advisory", limit=limit)
    for defect in defects:
        if covers(defect, violation):
            return Classified(violation, "advisory" if defect.intended else "known", defect=defect)
    for limit in applying:
        if limit.advisory:
            return Classified(violation, "advisory", limit=limit)
    return Classified(violation, "new")
