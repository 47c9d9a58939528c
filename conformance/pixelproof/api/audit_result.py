"""What an audit adds to a Run: what it read, how, and what becomes of each row."""

from pathlib import PureWindowsPath
from typing import Literal, get_args

from msgspec import field

from pixelproof.api.record import Record

# What a row does to the job, the worst first.
Effect = Literal["stops", "crashes", "lost", "wrong", "unchecked", "advisory"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
FAILING = EFFECTS[:4]


class AffectedRow(Record, frozen=True):
    """One cause in one row. Its Finding, if it has one, has the same file, row and cause."""

    file: str
    row: int | None  # None for the file as a whole
    effect: Effect
    cause: str  # the id of a known defect, or a reason
    id: str | int | None = None  # the dataset's own
    tokens: int | None = None
    code: str = ""  # of the cause; it stays the same in later releases
    accepted: bool = False  # by --accept

    @property
    def fails(self) -> bool:
        return self.effect in FAILING and not self.accepted


class DataFile(Record, frozen=True):
    path: str
    rows: int
    checksum: str = ""  # of its size and both ends
    real_path: str = ""  # absolute, without links


def is_same_file(one: DataFile, two: DataFile) -> bool:
    """Whether two audits read the same file: at the same place, or an unchanged copy of it."""
    names = {PureWindowsPath(file.path).name for file in (one, two)}  # takes both separators
    if one.checksum and one.checksum == two.checksum and len(names) == 1:
        return True
    if one.real_path and two.real_path:
        return one.real_path == two.real_path
    return one.path == two.path


class TokenCounts(Record, frozen=True):
    rows_by_length: list[tuple[int, int]] = field(default_factory=list)
    longest: str = ""  # the file and the row
    limit: int | None = None
    default_limit: int | None = None  # the framework's
    stand_in: bool = False  # whether text was counted by the byte


class AuditedJob(Record, frozen=True):
    """What one audit command covered."""

    files: list[DataFile] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # files, with the reason
    settings: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rows: int = 0  # that were dealt with: fewer than the files contain, in a sample
    affected: list[AffectedRow] = field(default_factory=list)
    tokens: TokenCounts = field(default_factory=TokenCounts)


class Audit(Record, frozen=True):
    jobs: list[AuditedJob] = field(default_factory=list)


def add_audits(one: Audit | None, two: Audit | None) -> Audit | None:
    """Add up the audits of different files."""
    if not (one and two):
        return one or two
    return Audit([*one.jobs, *two.jobs])
