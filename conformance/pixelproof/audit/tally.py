"""What is known of the rows so far."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from pixelproof.model.audit import AffectedRow, Effect
from pixelproof.model.result import Finding
from pixelproof.model.scenario import Size
from pixelproof.reporting.audit_summary import cause_of


class ValidRow(NamedTuple):
    """What decides whether a row that arrived can share a batch with another."""

    number: int
    kind: str
    size: Size | None  # of its first image
    id: str | int | None


@dataclass
class Tally:
    taken: int = 0  # rows that were dealt with, checked or not
    rows: int = 0  # that the framework was given
    images: int = 0  # that were compared
    seconds: float = 0.0
    affected: list[AffectedRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lengths: Counter[int] = field(default_factory=Counter)  # rows, by their tokens
    longest: tuple[int, str] = (0, "")
    refers_to_images: str = ""  # the first row that does
    batch_clash: str = ""  # why rows that are valid alone fail together, and what to do
    valid: list[ValidRow] = field(
        default_factory=list
    )  # of one chunk; the auditor does not keep them

    def add(self, other: "Tally") -> None:
        self.taken += other.taken
        self.rows += other.rows
        self.images += other.images
        self.seconds += other.seconds
        self.affected += sorted(other.affected, key=lambda each: each.row or 0)
        self.findings += sorted(other.findings, key=lambda each: each.row or 0)
        self.lengths.update(other.lengths)
        self.longest = max(self.longest, other.longest, key=lambda each: each[0])
        self.refers_to_images = self.refers_to_images or other.refers_to_images
        self.valid += other.valid

    def report(
        self,
        finding: Finding,
        effect: Effect,
        id: str | int | None = None,
        tokens: int | None = None,
    ) -> None:
        self.findings.append(finding)
        cause = cause_of(finding)
        self.affected.append(AffectedRow(finding.file, finding.row, effect, cause, id, tokens))
