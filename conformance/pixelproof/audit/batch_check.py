"""Find rows that cannot share a batch. Training shuffles, so any two may be in one."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace as changed

from pixelproof.api.audit_result import Effect
from pixelproof.api.data_format import Flaw
from pixelproof.api.observation import Failure
from pixelproof.api.result import Finding, Pictures
from pixelproof.api.scenario import Size
from pixelproof.audit import reading
from pixelproof.audit.causes import plain_finding
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.reading import FailedChunk
from pixelproof.audit.reports.summary import cause_of
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.tally import Tally, ValidRow
from pixelproof.audit.user_rows import ids_of

_SAME_ID = Flaw("an id is used twice", "Give each row its own id.")
_SIZES = Flaw("images of different sizes cannot share a batch", "Resize them to one size.", True)


class RowPlace(NamedTuple):
    file: Path
    number: int


class RowKind(NamedTuple):
    kind: str
    size: Size | None
    file: Path


@dataclass
class RowIndex:
    """The valid rows of one dataset, in a few bytes each."""

    rows: dict[RowKind, "array[int]"] = field(default_factory=dict)
    ids: dict[str, RowPlace] = field(default_factory=dict)
    repeats: dict[RowPlace, RowPlace] = field(default_factory=dict)  # to the first row with that id

    def add(self, file: Path, rows: Iterable[ValidRow], *, unique_ids: bool) -> None:
        for row in rows:
            self.rows.setdefault(RowKind(row.kind, row.size, file), array("q")).append(row.number)
            if unique_ids and row.id is not None:
                first = self.ids.setdefault(str(row.id), RowPlace(file, row.number))
                if first != (file, row.number):
                    self.repeats[RowPlace(file, row.number)] = first

    def first(self, sort: RowKind) -> RowPlace:
        return RowPlace(sort.file, self.rows[sort][0])

    def places(self, sorts: Iterable[RowKind]) -> list[RowPlace]:
        return [RowPlace(sort.file, number) for sort in sorts for number in self.rows[sort]]


@dataclass(frozen=True)
class BatchCheck:
    """Collates a row of each kind with another, and reports all rows of a kind that fails."""

    config: WorkerConfig
    pool: WorkerPool
    tally: Tally

    def run(self, index: RowIndex) -> None:
        by_kind: dict[str, list[RowKind]] = {}
        for sort in index.rows:
            by_kind.setdefault(sort.kind, []).append(sort)
        kinds = sorted(by_kind.values(), key=lambda s: -sum(len(index.rows[kind]) for kind in s))
        kept: list[list[RowKind]] = []
        for sorts in kinds:  # the rarer kind is the one to move
            if not any(self._kinds_clash(index, common, sorts) for common in kept):
                kept.append(sorts)
        for sorts in kept:
            self._check_sizes(index, [sort for sort in sorts if sort.size])
        if index.repeats:
            self._check_ids(index)

    def _kinds_clash(self, index: RowIndex, common: list[RowKind], rare: list[RowKind]) -> bool:
        one, two = index.first(common[0]), index.first(rare[0])
        reason = f"{rare[0].kind} rows cannot share a batch with {common[0].kind} rows"
        flaw = Flaw(reason, "Put them into a file and a run of their own.", only_explains=True)
        for pair in ([one, two], [two, one]):
            if finding := self._failure(pair, flaw):
                self._report(finding, "crashes", index.places(rare), one)
                self._note_clash(flaw)
                return True
        return False

    def _check_sizes(self, index: RowIndex, sorts: list[RowKind]) -> None:
        sizes = {sort.size: sort for sort in sorts if sort.size}
        if len(sizes) < 2:
            return
        widest, tallest = max(sizes), max(sizes, key=lambda size: size[::-1])
        tried = list(dict.fromkeys([min(sizes, key=prod), widest, tallest]))
        places = [index.first(sizes[size]) for size in tried]
        answer = self._batch(places)
        if isinstance(answer, Failure):
            usual = max(sorts, key=lambda sort: len(index.rows[sort]))
            others = index.places(sort for sort in sorts if sort.size != usual.size)
            finding = self._explained(answer, places, _SIZES)
            self._report(finding, "crashes", others, index.first(usual))
            self._note_clash(_SIZES)
        elif harmed := [finding for finding in answer.findings if finding.status != "advisory"]:
            smaller = index.places(s for s in sorts if s.size != (widest[0], tallest[1]))
            self._report(harmed[0], "wrong", smaller, places[-1], places[harmed[0].row or 0])
            self._note_clash(_SIZES)

    def _note_clash(self, flaw: Flaw) -> None:
        self.tally.batch_clash = f"{flaw.reason}. {flaw.advice}"

    def _check_ids(self, index: RowIndex) -> None:
        repeat, first = next(iter(index.repeats.items()))
        finding = self._failure([first, repeat], _SAME_ID)
        if finding is None:
            actual = "both rows arrive, under one id"
            finding = plain_finding(
                self.config, first.file, None, _SAME_ID, kind="row-added", actual=actual
            )
            self._report(changed(finding, status="advisory"), "advisory", [*index.repeats], first)
        else:
            self._report(finding, "crashes", list(index.repeats), first)

    def _rows_at(self, places: list[RowPlace]) -> list[Chunk]:
        return [chunk for file, number in places for chunk in self.config.chunks(file, {number})]

    def _batch(self, places: list[RowPlace]) -> Tally | Failure:
        answer = self.pool.ask(reading.check_batch, self.config, self._rows_at(places))
        return (answer.failure or Tally()) if isinstance(answer, FailedChunk) else answer

    def _failure(self, places: list[RowPlace], flaw: Flaw) -> Finding | None:
        answer = self._batch(places)
        return self._explained(answer, places, flaw) if isinstance(answer, Failure) else None

    def _explained(self, failure: Failure, places: list[RowPlace], flaw: Flaw) -> Finding:
        names = [places[0].file.name]
        return reading.failure_finding(self.config, failure, self._rows_at(places), names, flaw)

    def _report(
        self,
        finding: Finding,
        effect: Effect,
        places: list[RowPlace],
        partner: RowPlace,
        shown: RowPlace | None = None,
    ) -> None:
        """Report a finding for each place. Only the row that is `shown` keeps its thumbnails."""
        done = {(e.file, e.row) for e in self.tally.affected if e.cause == cause_of(finding)}
        actual = (
            f"in a batch with a row like row {partner.number} of {partner.file}: {finding.actual}"
        )
        alike = changed(finding, actual=actual, message=actual, reference="", pictures=Pictures())
        for file in dict.fromkeys(place.file for place in places):
            numbers = {n for f, n in places if f == file and (str(file), n) not in done}
            for number, id in ids_of(self.config, file, numbers):
                own = changed(finding, actual=actual) if (file, number) == shown else alike
                self.tally.report(changed(own, file=str(file), row=number), effect, id)
