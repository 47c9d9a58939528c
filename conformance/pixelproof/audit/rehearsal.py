"""Send rows through the user's own job.

Each row has met the reward before. Among those that it scored, a sample speaks for all rows like
it. So do several rows that fail in the same way. Every other row is rehearsed itself.
"""

import time
from array import array
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise, zip_longest
from pathlib import Path

import numpy as np

from pixelproof.api.audit_result import AffectedRow
from pixelproof.api.data_format import Flaw, Rehearsed
from pixelproof.api.observation import Failure
from pixelproof.audit import own_class, reading
from pixelproof.audit.causes import plain_finding
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.schema_rows import SchemaRows
from pixelproof.audit.survey import Survey, missing_columns
from pixelproof.audit.tally import KeptRow, Tally
from pixelproof.audit.user_rows import ids_of
from pixelproof.frameworks import load_target
from pixelproof.reports.progress import Progress
from pixelproof.runner.missing_packages import lacking, missing_module

_FIRST_ROWS, _MOST_ROWS, _MOST_TOKENS = 64, 256, 60_000  # in one job, which keeps all their pixels
_FAILURES_SEEN = 8  # before all rows like them are counted
_TIMEOUT_FACTOR = 20


def _unchecked(why: str) -> Rehearsed:
    return Rehearsed("unchecked", Flaw(why, ""))


@dataclass
class Group:
    """Rows that should fare alike, the shortest first, and what became of those that were tried."""

    tokens: list[int]
    places: list[tuple[Path, int]]
    is_scored: bool = True
    outcomes: dict[int, Rehearsed] = field(default_factory=dict)  # by position

    def undecided(self) -> list[int]:
        """Return the positions of the rows for which no rehearsed row can speak."""
        tried = sorted(self.outcomes)
        rest = [at for at in range(len(self.tokens)) if at not in self.outcomes]
        if not self.is_scored and any(not outcome.effect for outcome in self.outcomes.values()):
            return rest
        changes = [
            (a, b) for a, b in pairwise(tried) if self.outcomes[a][:2] != self.outcomes[b][:2]
        ]
        if tried and not changes:
            has_failed = self.outcomes[tried[0]].effect not in (None, "unchecked")
            return rest if has_failed and len(tried) < _FAILURES_SEEN else []
        if len(changes) == 1 and min(map(self._tried_like, changes[0])) >= _FAILURES_SEEN:
            short, long = (self.tokens[at] for at in changes[0])
            if short < long:  # a limit of the job's own lies between them
                return [at for at in rest if short < self.tokens[at] < long]
        return rest

    def _tried_like(self, at: int) -> int:
        return sum(outcome[:2] == self.outcomes[at][:2] for outcome in self.outcomes.values())

    def representatives(self) -> Iterator[int | None]:
        """Yield for each row the position of the rehearsed row that speaks for it."""
        undecided, tried = set(self.undecided()), sorted(self.outcomes)
        nearest = np.searchsorted([self.tokens[at] for at in tried[:-1]], self.tokens).tolist()
        for at, place in enumerate(nearest):
            yield None if at in undecided else at if at in self.outcomes else tried[place]


@dataclass
class Likenesses:
    """The rows that one dataset keeps, in a few bytes each."""

    rows: dict[tuple[Hashable, bool], dict[Path, "array[int]"]] = field(default_factory=dict)

    def add(self, file: Path, rows: Iterable[KeptRow]) -> None:
        for row in rows:
            files = self.rows.setdefault((row.group_key, row.is_scored), {})
            own = files.setdefault(file, array("q"))
            own.extend((row.tokens, row.number))

    def groups(self) -> Iterator[Group]:
        for (_, is_scored), files in self.rows.items():
            rows = [
                (tokens, (file, number))
                for file, own in files.items()
                for tokens, number in zip(own[::2], own[1::2], strict=True)
            ]
            rows.sort(key=lambda row: row[0])
            yield Group([tokens for tokens, _ in rows], [place for _, place in rows], is_scored)


def next_sample(groups: list[Group], size: int) -> list[tuple[Group, int]]:
    """Choose the longest undecided row of each group, then the shortest, then some between."""
    waiting = [(group, rows) for group in groups if (rows := group.undecided())]
    spreads = []
    for group, rows in sorted(waiting, key=lambda group: len(group[0].outcomes)):
        share = min(len(rows), max(2, size // len(waiting)))
        longest, *others = (rows[round(at)] for at in np.linspace(len(rows) - 1, 0, share))
        spreads.append([(group, at) for at in (longest, *reversed(others))])
    sample: list[tuple[Group, int]] = []
    tokens = 0
    for group, at in filter(None, chain.from_iterable(zip_longest(*spreads))):
        if len(sample) < _MOST_ROWS and tokens < _MOST_TOKENS:
            sample.append((group, at))
            tokens += group.tokens[at]
    return sample


@dataclass(frozen=True)
class Rehearsal:
    config: WorkerConfig
    pool: WorkerPool
    tally: Tally
    schema_rows: SchemaRows
    dataset: list[Survey]
    is_validation: bool
    progress: Progress

    def run(self, kept: Likenesses) -> None:
        groups, rest, size = list(kept.groups()), Rehearsed(), _FIRST_ROWS
        while sample := next_sample(groups, size):
            start, size = time.monotonic(), _MOST_ROWS
            outcomes = self._rehearse(sample)
            of_job = self._report_job(outcomes.get(None), sample[0][0].places[0][0])
            for number, (group, at) in enumerate(sample):
                group.outcomes[at] = self._explained(outcomes.get(number, of_job))
                self.tally.rehearsed += number in outcomes
            if None in outcomes or not outcomes:
                rest = of_job
                break
            left = sum(len(group.undecided()) for group in groups)
            seconds = (time.monotonic() - start) * left / len(sample)
            self.progress.say_if_long(seconds, f"{left:,} more rows go through your job")
        for group in groups:
            self._report(group, rest)

    def _rehearse(self, sample: list[tuple[Group, int]]) -> Mapping[int | None, Rehearsed]:
        """Return the outcomes by each row's position in the sample."""
        places = [group.places[at] for group, at in sample]
        tokens = {number: group.tokens[at] for number, (group, at) in enumerate(sample)}
        ask = partial(self.pool.ask, timeout_factor=_TIMEOUT_FACTOR)
        if self.config.options.dataset_class:
            counts = {survey.file: survey.rows for survey in self.dataset}
            answer = ask(
                own_class.rehearse, self.config, counts, places, tokens, self.is_validation
            )
        else:
            files = self.schema_rows.by_file(self._chunks(places))
            answer = ask(reading.rehearse, self.config, files, tokens, self.is_validation)
        if isinstance(answer, Failure):
            return {None: _unchecked(f"the job cannot be rehearsed: {answer.summary}")}
        return answer

    def _chunks(self, places: list[tuple[Path, int]]) -> list[Chunk]:
        numbers = {place: number for number, place in enumerate(places)}
        return [
            replace(chunk, numbers=[numbers[file, number] for number in chunk.numbers])
            for file in dict.fromkeys(file for file, _ in places)
            for chunk in self.config.chunks(file, {n for own, n in places if own == file})
        ]

    def _explained(self, outcome: Rehearsed) -> Rehearsed:
        """A package that this machine lacks says nothing about the job."""
        raised = outcome.failure.raised if outcome.failure else ()
        module = missing_module(raised, load_target(self.config.target).module)
        return _unchecked(f"not run: {lacking(module).reason}") if module else outcome

    def _report_job(self, outcome: Rehearsed | None, file: Path) -> Rehearsed:
        """Report if the job itself failed. Return what that means for the other rows."""
        outcome = self._explained(
            outcome or _unchecked("the job ended before the row's rollout did")
        )
        if outcome.effect in (None, "unchecked"):
            return outcome
        finding = plain_finding(
            self.config, file, None, outcome.flaw, kind="crash", actual=outcome.actual
        )
        self.tally.report(finding, outcome.effect)
        return Rehearsed()

    def _report(self, group: Group, rest: Rehearsed) -> None:
        affected: dict[Path, dict[int, tuple[Rehearsed, int]]] = {}
        for at, representative in enumerate(group.representatives()):
            (file, number), tokens = group.places[at], group.tokens[at]
            outcome = rest if representative is None else group.outcomes[representative]
            if (
                representative == at and outcome.tokens > tokens > 0
            ):  # the agent loop adds to the prompt
                self.tally.lengths[tokens] -= 1
                self.tally.count_tokens(tokens := outcome.tokens, file, number)
            if outcome.effect and representative not in (at, None):
                like = "row {1} of {0}".format(*group.places[representative])
                outcome = outcome._replace(actual=f"as with {like}: {outcome.actual}")
            if outcome.effect:
                affected.setdefault(file, {})[number] = outcome, tokens
        if group.tokens[-1]:
            for file, rows in affected.items():
                for number, id in ids_of(self.config, file, set(rows)):
                    self._report_row(file, number, id, *rows[number])
        elif any(outcome.effect == "lost" for outcome in group.outcomes.values()):
            # Their media cannot be opened, so they have their findings. The job survives that.
            places = {(str(file), number) for file, number in group.places}
            self.tally.change_effect(places, "crashes", "lost")

    def _report_row(
        self, file: Path, number: int, id: str | int | None, outcome: Rehearsed, tokens: int
    ) -> None:
        assert outcome.effect
        if outcome.effect == "unchecked":
            row = AffectedRow(str(file), number, "unchecked", outcome.flaw.reason, id, tokens)
            self.tally.affected.append(row)
            return
        kind = {"lost": "row-dropped", "crashes": "crash"}.get(outcome.effect, "malformed")
        lacks = missing_columns(file, self.dataset) if outcome.failure else ""
        flaw = outcome.flaw._replace(advice=lacks + outcome.flaw.advice)
        finding = plain_finding(self.config, file, number, flaw, kind=kind, actual=outcome.actual)
        self.tally.report(finding, outcome.effect, id, tokens)
