"""What is known of the rows so far."""

from collections import Counter
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace as changed

from pixelproof.api.audit_result import AffectedRow, Effect
from pixelproof.api.result import Finding
from pixelproof.api.scenario import Size
from pixelproof.audit.reports.summary import cause_of


class ValidRow(NamedTuple):
    """What decides whether a row that arrived can share a batch with another."""

    number: int
    kind: str
    size: Size | None  # of its first image
    id: str | int | None


class KeptRow(NamedTuple):
    """A row that goes on from the dataset to the rest of the job."""

    number: int
    group_key: Hashable
    tokens: int  # 0 if its media cannot be opened
    is_scored: bool = False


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
    media: set[str] = field(default_factory=set)  # `image`, `video`, `text-only`: of valid rows
    rehearsed: int = 0  # rows that went through the user's own job
    # These are of one chunk. The auditor does not keep them.
    most_tokens: int = 0  # in a valid row
    most_image_tokens: int = 0
    reward_seconds: list[float] = field(default_factory=list)
    valid: list[ValidRow] = field(default_factory=list)
    kept: list[KeptRow] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.taken += other.taken
        self.rows += other.rows
        self.images += other.images
        self.seconds += other.seconds
        self.affected += sorted(other.affected, key=lambda affected: affected.row or 0)
        self.findings += sorted(other.findings, key=lambda finding: finding.row or 0)
        self.lengths.update(other.lengths)
        self.longest = max(self.longest, other.longest, key=lambda pair: pair[0])
        self.refers_to_images = self.refers_to_images or other.refers_to_images
        self.media |= other.media
        self.most_tokens = max(self.most_tokens, other.most_tokens)
        self.most_image_tokens = max(self.most_image_tokens, other.most_image_tokens)
        self.reward_seconds += other.reward_seconds
        self.valid += other.valid
        self.kept += other.kept

    def count_tokens(self, tokens: int, file: Path, number: int) -> None:
        self.lengths[tokens] += 1
        if tokens > self.longest[0]:
            self.longest = tokens, f"{file}, row {number}"

    def change_effect(self, rows: Container[object], old: Effect, new: Effect) -> None:
        """Correct what becomes of these rows, each given as its file and number."""
        for at, affected in enumerate(self.affected):
            if affected.effect == old and (affected.file, affected.row) in rows:
                self.affected[at] = changed(affected, effect=new)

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
