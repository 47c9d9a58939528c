"""Decide what a breach means: known, refused, advisory or new."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pixelproof.core.judge import Breach
from pixelproof.core.known import Defect, first_covering
from pixelproof.core.result import Status
from pixelproof.core.surface import Limit
from pixelproof.core.traits import meets


@dataclass(frozen=True)
class Verdict:
    breach: Breach
    status: Status
    defect: Defect | None = None
    limit: Limit | None = None

    @property
    def condition(self) -> str | None:
        """The traits of the rows to blame, if anything explains the breach."""
        return self.defect.when if self.defect else self.limit.when if self.limit else None


def classify(breach: Breach, defects: Iterable[Defect], limits: Sequence[Limit]) -> Verdict:
    """A breach of one row or image, or of a whole call, whose traits are then all its rows'."""
    applying = [limit for limit in limits if meets(breach.traits, limit.when)]
    for limit in applying:
        if limit.refusal and breach.kind == "crash" and re.match(limit.refusal, breach.actual):
            return Verdict(replace(breach, kind="refused"), "advisory", limit=limit)
    if defect := first_covering(defects, breach):
        return Verdict(breach, "known", defect)
    advisory = next((limit for limit in applying if limit.advisory), None)
    return Verdict(breach, "advisory", limit=advisory) if advisory else Verdict(breach, "new")
