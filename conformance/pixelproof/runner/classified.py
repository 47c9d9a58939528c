"""What a violation has been found to mean, and why a surface or a row was not run."""

from dataclasses import dataclass
from typing import Literal

from pixelproof.api.result import Status
from pixelproof.api.surface import Limit
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect


@dataclass(frozen=True)
class Absence:
    """Why something is not run. The last two kinds should have run, and so are errors."""

    kind: Literal[
        "other release", "other settings", "inapplicable", "left out", "lacks a package", "broken"
    ]
    reason: str
    install: tuple[str, ...] = ()

    @property
    def is_error(self) -> bool:
        return self.kind in ("lacks a package", "broken")


@dataclass(frozen=True)
class ClassifiedViolation:
    """A violation, with whatever excuses it."""

    violation: Violation
    status: Status
    defect: Defect | None = None
    limit: Limit | None = None
    absence: Absence | None = None  # its rows then count as not run, and it is no finding
    doubt: str = ""  # why --base cannot tell whether the change brings it

    @property
    def when(self) -> str:
        """The traits of the rows to blame. For a new violation that is every row."""
        explanation = self.defect or self.limit
        return explanation.when if explanation else ""
