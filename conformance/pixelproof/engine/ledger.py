"""One test's share of the Result: run its scenarios, and add up what came of them."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from msgspec.structs import replace

from pixelproof.core.errors import UsageError
from pixelproof.core.known import Defect, in_range
from pixelproof.core.result import Finding, Run, Seconds, SurfaceCounts, merge
from pixelproof.core.scenario import CONTROL, Scenario, weights
from pixelproof.core.surface import CROWD_PIXELS, Surface, within
from pixelproof.engine.findings import finding_of, note_of
from pixelproof.engine.pipeline import in_order
from pixelproof.engine.plan import Subject
from pixelproof.engine.probe import Outcome
from pixelproof.engine.verdicts import Verdict
from pixelproof.engine.workshop import Station, Workshop

Behaviours = Callable[[Outcome], Iterable[tuple[str, str]]]
_THREADS = 8
# In pixels, which is what fills memory and scratch space.
_AHEAD = 2 * CROWD_PIXELS
_LEAST_WEIGHT = _AHEAD // 16  # enough scenarios to last while Hypothesis draws its next round


class Ledger:
    def __init__(self, workshop: Workshop, subject: Subject) -> None:
        self._workshop, self._subject = workshop, subject
        self._connection = workshop.connection(subject)
        self._start = self._clocks()
        self._run = Run(subject.target.name)
        self._examples: dict[object, Finding] = {}

    def applies(self, surface: Surface) -> bool:
        identity = self._connection.identity()
        self._run = replace(self._run, version=identity.version, path=identity.path)
        if within(identity.version, surface.versions):
            return True
        reason = f"this surface is in {self._subject.target.name}{surface.versions} only"
        self._add(surface, SurfaceCounts(surface.name, not_applicable={reason: 1}))
        return False

    def control(self, surface: Surface) -> None:
        [outcome] = self.check(surface, [CONTROL], "control", keep=True)
        if outcome.sound and not outcome.images:
            raise UsageError(f"the surface {surface.name} compared nothing, even for a plain image")
        if not outcome.rows:
            reasons = ", ".join(outcome.not_applicable)
            raise UsageError(f"the surface {surface.name} takes no plain image: {reasons}")

    def witness(self, defect: Defect) -> None:
        """Run an entry's witness on its surfaces, and note whether the defect is gone."""
        outcomes = [
            outcome
            for surface in self._subject.surfaces(defect.surfaces)
            if self.applies(surface)
            for outcome in self.check(surface, [defect.witness], "cases", defect.id, keep=True)
            if outcome.rows
        ]
        if outcomes and all(each.sound for each in outcomes):
            self._run = replace(self._run, cleared=[defect.id])
        if not outcomes or not in_range(defect, self._run.version):
            return
        if not all(each.sound for each in outcomes):
            shown = {finding.known_id for finding in self._run.findings}
            self._run = replace(self._run, masked=sorted({defect.id} - shown))
        else:
            stale = [defect.id] if self._workshop.settings.known else []
            notes = self._run.defects | {defect.id: note_of(defect)}
            self._run = replace(self._run, fixed=[defect.id], stale=stale, defects=notes)

    def check(
        self,
        surface: Surface,
        scenarios: Iterable[Scenario],
        law: str,
        handle: str = "",
        *,
        behaviours: Behaviours = lambda outcome: (),
        keep: bool = False,
    ) -> list[Outcome]:
        """Judge each scenario. With a `handle` they are a named case, which is not shrunk."""
        station, kept = self._workshop.station(self._subject, surface), []
        with self._pool() as pool:
            futures = (
                (pool.submit(_examine, station, each, keep), _weight(each)) for each in scenarios
            )
            for outcome in in_order(futures, _AHEAD):
                counts = SurfaceCounts(
                    surface.name,
                    rows=outcome.rows,
                    images=outcome.images,
                    laws={law: outcome.rows},
                    not_applicable=dict(outcome.not_applicable),
                    behaviours={topic: [what] for topic, what in behaviours(outcome)},
                )
                findings = [
                    self._finding(station, each, outcome, handle) for each in outcome.verdicts
                ]
                self._add(surface, counts, findings, outcome.verdicts)
                kept += [outcome] * keep
        return kept

    def fail(self, error: UsageError) -> None:
        self._run = replace(self._run, errors=[str(error)])

    def close(self) -> Run:
        spent = (now - then for now, then in zip(self._clocks(), self._start, strict=True))
        return replace(self._run, seconds=Seconds(*spent))

    def _clocks(self) -> tuple[float, float, float]:
        connection = self._connection
        return time.perf_counter(), connection.import_seconds, connection.framework_seconds

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        """A thread for each scenario in hand, so that staging, calls and clearing up overlap."""
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                yield pool
            except KeyboardInterrupt:
                self._workshop.close()  # or the pool would wait for a call that may be hanging
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _finding(
        self, station: Station, verdict: Verdict, outcome: Outcome, handle: str
    ) -> Finding:
        if verdict.status == "new" and not handle:
            return station.reducer.reduce(verdict, outcome)
        surface, breach = station.probe.surface, verdict.breach
        key = (
            surface,
            breach.kind,
            breach.cause,
            verdict.defect and verdict.defect.id,
            verdict.limit,
        )
        if key not in self._examples:  # pictures are costly, and the first example will do
            if verdict.status == "new":
                finding = station.reducer.describe(verdict, outcome.scenario)
            else:
                finding = finding_of(verdict, surface, outcome.scenario)
            handle = handle or (verdict.defect.id if verdict.defect else "")
            flags = ["--strict"] if verdict.defect else []
            replay = station.reducer.replay(handle, *flags) if handle else ""
            self._examples[key] = replace(finding, replay=replay)
        return self._examples[key]

    def _add(
        self,
        surface: Surface,
        counts: SurfaceCounts,
        findings: Iterable[Finding] = (),
        verdicts: Iterable[Verdict] = (),
    ) -> None:
        part = Run(
            self._run.target,
            self._run.version,
            images_checked=counts.images,
            surfaces=[replace(counts, api=surface.api, layer=surface.layer)],
            defects={each.defect.id: note_of(each.defect) for each in verdicts if each.defect},
            findings=list(findings),
        )
        [self._run] = merge([self._run, part])


def _weight(scenario: Scenario) -> int:
    return max(_LEAST_WEIGHT, sum(weights(scenario)))


def _examine(station: Station, scenario: Scenario, even_if_halted: bool) -> Outcome:
    halt = Event() if even_if_halted else station.halt
    outcome = station.probe.examine(scenario, halt=halt)
    if halt.is_set():
        station.halt.set()  # a named case ignores the station's halt, but can cause it
    return outcome
