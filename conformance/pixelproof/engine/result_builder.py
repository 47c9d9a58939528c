"""Add up one test's share of the Result."""

import time
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from pixelproof.catalogue.classify import Classified
from pixelproof.catalogue.defects import Defect, in_range
from pixelproof.engine.findings import finding_of, note_of
from pixelproof.engine.outcome import Outcome
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.session import Session
from pixelproof.engine.settings import replay_command
from pixelproof.model.errors import UsageError
from pixelproof.model.result import Finding, Run, Seconds, SurfaceCounts, install_command, merge
from pixelproof.model.surface import Surface

Behaviours = Iterable[tuple[str, str]]  # such as ("alpha/path", "on white")


class ResultBuilder:
    def __init__(self, session: Session, plan: TargetPlan) -> None:
        self._session, self._plan = session, plan
        self._connection = session.connection(plan)
        self._start = self._clocks()
        self._run = Run(plan.target.name)
        self._examples: dict[Hashable, Finding] = {}

    def identify(self) -> str:
        """Note which framework is installed, and return its version."""
        identity = self._connection.identity()
        self._run = replace(self._run, version=identity.version, path=identity.path)
        return identity.version

    def add_not_applicable(self, surface: Surface, reason: str, rows: int = 1) -> None:
        self._add(surface, SurfaceCounts(surface.name, not_applicable={reason: rows}))

    def add_not_run(self, surface: Surface, install: list[str]) -> None:
        reason = f"not run: {install_command(install)}"
        self._add(surface, SurfaceCounts(surface.name, not_applicable={reason: 1}, install=install))

    def add_outcome(
        self,
        surface: Surface,
        outcome: Outcome,
        *,
        law: str,
        case: str = "",
        behaviours: Behaviours = (),
    ) -> None:
        """Count a scenario under `law`, and add its findings. A named `case` is not shrunk."""
        counts = SurfaceCounts(
            surface.name,
            rows=outcome.rows,
            images=outcome.images,
            laws={law: outcome.rows},
            checks={law: count for law, count in outcome.checks.items() if count},
            not_applicable=dict(outcome.not_applicable),
            behaviours={topic: [what] for topic, what in behaviours},
        )
        findings = [self._finding(surface, each, outcome, case) for each in outcome.classified]
        defects = [each.defect for each in outcome.classified if each.defect]
        self._add(surface, counts, findings, defects)

    def add_witness(self, defect: Defect, outcomes: list[Outcome]) -> None:
        """Note whether an entry's witness has passed, or been stopped by another fault."""
        judged = [outcome for outcome in outcomes if outcome.rows]
        passed = all(outcome.sound for outcome in judged)
        if judged and passed:
            self._run = replace(self._run, cleared=[defect.id])
        if not judged or not in_range(defect, self._run.version):
            return
        if passed:
            stale = [defect.id] if self._session.settings.known else []
            notes = self._run.defects | {defect.id: note_of(defect)}
            self._run = replace(self._run, fixed=[defect.id], stale=stale, defects=notes)
        elif all(finding.known_id != defect.id for finding in self._run.findings):
            self._run = replace(self._run, masked=[defect.id])

    def add_error(self, error: UsageError) -> None:
        self._run = replace(self._run, errors=[str(error)])

    def build(self) -> Run:
        spent = (now - then for now, then in zip(self._clocks(), self._start, strict=True))
        return replace(self._run, seconds=Seconds(*spent))

    def _clocks(self) -> tuple[float, float, float]:
        connection = self._connection
        return time.perf_counter(), connection.import_seconds, connection.framework_seconds

    def _finding(
        self, surface: Surface, classified: Classified, outcome: Outcome, case: str
    ) -> Finding:
        if classified.status == "new" and not case:
            return self._session.shrinker(self._plan, surface).finding_for(classified, outcome)
        violation, defect = classified.violation, classified.defect
        key = surface, violation.kind, violation.cause, defect and defect.id, classified.limit
        if key not in self._examples:  # pictures are costly, and the first example will do
            runner = self._session.runner(self._plan, surface)
            plain = runner.plain_traits() if classified.status == "new" else None
            finding = finding_of(classified, surface, outcome.scenario, plain)
            self._examples[key] = replace(finding, replay=self._replay(case, defect))
        return self._examples[key]

    def _replay(self, case: str, defect: Defect | None) -> str:
        spec, settings = self._plan.spec, self._session.settings
        if defect:
            return replay_command(case or defect.id, spec, settings, "--strict")
        return replay_command(case, spec, settings) if case else ""

    def _add(
        self,
        surface: Surface,
        counts: SurfaceCounts,
        findings: Iterable[Finding] = (),
        defects: Iterable[Defect] = (),
    ) -> None:
        part = Run(
            self._run.target,
            self._run.version,
            images_checked=counts.images,
            surfaces=[replace(counts, api=surface.api, layer=surface.layer)],
            defects={defect.id: note_of(defect) for defect in defects},
            findings=list(findings),
        )
        [self._run] = merge([self._run, part])
