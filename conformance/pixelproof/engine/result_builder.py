"""Add up one test's share of the Result."""

import time
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from pixelproof.catalogue.classify import Classified
from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import resembles
from pixelproof.engine.availability import Absence
from pixelproof.engine.findings import finding_of, note_of
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.session import Session
from pixelproof.engine.settings import replay_command
from pixelproof.model.errors import UsageError
from pixelproof.model.result import Finding, Run, Seconds, SurfaceCounts, add_runs
from pixelproof.model.surface import Surface

Behaviours = Iterable[tuple[str, str]]  # such as ("alpha/path", "on white")


class ResultBuilder:
    def __init__(self, session: Session, plan: TargetPlan, test: str) -> None:
        self._session, self._plan, self._test = session, plan, test
        self._connection = session.connection(plan)
        self._start = self._clocks()
        retired = {name: successor.name for name, successor in plan.target.retired.items()}
        self._run = Run(plan.target.name, retired=retired)
        self._examples: dict[Hashable, Finding] = {}

    def identify(self) -> None:
        """Note which code is under test."""
        self._run = self._connection.identity().stamp(self._run)

    def add_not_applicable(self, surface: Surface, reason: str, rows: int) -> None:
        self._add(surface, SurfaceCounts(surface.name, not_applicable={reason: rows}))

    def add_absence(self, surface: Surface, absence: Absence) -> None:
        counts = SurfaceCounts(
            surface.name,
            not_applicable={absence.reason: 1},
            install=list(absence.install),
            left_out="" if absence.expected or absence.install else absence.reason,
        )
        self._add(surface, counts)

    def add_control(self, surface: Surface, control: ScenarioResult) -> None:
        """Note how the control fared. Only its own test counts its row and its findings."""
        counts = SurfaceCounts(surface.name, control="passed" if control.images else "known")
        if any(each.status == "new" for each in control.classified):
            counts = replace(counts, control="new")
        if reason := self._plan.left_out(surface, clips_only=True):
            known = self._session.settings.known
            counts = replace(counts, left_out=f"only its clips are left out by {known}: {reason}")
        self._add(surface, counts)

    def add_outcome(
        self,
        surface: Surface,
        outcome: ScenarioResult,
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
            tests=[] if surface in self._session.abandoned else [self._test],
        )
        findings = [
            self._with_relapse(self._finding(surface, each, outcome, case), each)
            for each in outcome.classified
        ]
        defects = [each.defect for each in outcome.classified if each.defect]
        self._add(surface, counts, findings, defects)

    def add_witness(self, defect: Defect, outcomes: list[ScenarioResult]) -> None:
        """Note whether an entry's witness has passed, or been stopped by another fault."""
        judged = [outcome for outcome in outcomes if outcome.rows]
        passed = all(outcome.sound for outcome in judged)
        if judged and passed:
            self._run = replace(self._run, cleared=[defect.id])
        if not judged or not self._plan.must_show(defect, self._connection.identity().release):
            return
        if passed:
            # A replay tries the witness on some of the entry's surfaces only.
            is_stale = self._plan.is_hosts(defect) and not self._session.settings.cases
            notes = self._run.defects | {defect.id: note_of(defect, self._plan.target.cases)}
            stale = [defect.id] if is_stale else []
            self._run = replace(self._run, fixed=[defect.id], stale=stale, defects=notes)
        elif all(finding.known_id != defect.id for finding in self._run.findings):
            self._run = replace(self._run, masked=[defect.id])

    def add_replay(self, case: str, outcome: ScenarioResult) -> None:
        if outcome.rows:
            self._run = replace(self._run, replayed={case: outcome.sound})

    def add_error(self, error: UsageError) -> None:
        self._run = replace(self._run, errors=[str(error)])

    def build(self) -> Run:
        spent = (now - then for now, then in zip(self._clocks(), self._start, strict=True))
        return replace(self._run, seconds=Seconds(*spent))

    def _clocks(self) -> tuple[float, float, float]:
        connection = self._connection
        return time.perf_counter(), connection.import_seconds, connection.framework_seconds

    def _finding(
        self, surface: Surface, classified: Classified, outcome: ScenarioResult, case: str
    ) -> Finding:
        if classified.status == "new" and (not case or self._session.settings.recording):
            return self._session.shrinker(self._plan, surface).finding_for(classified, outcome)
        violation, defect = classified.violation, classified.defect
        key = surface, violation.kind, violation.cause, defect and defect.id, classified.limit
        if key not in self._examples:  # pictures are costly, and the first example will do
            runner = self._session.runner(self._plan, surface)
            plain = runner.plain_traits() if classified.status == "new" else None
            finding = finding_of(classified, surface, outcome.scenario, plain)
            self._examples[key] = replace(finding, replay=self._replay(case, defect))
        return self._examples[key]

    def _with_relapse(self, finding: Finding, classified: Classified) -> Finding:
        """Say so if a new finding looks like a defect that the host has marked as fixed."""
        plan = self._plan
        for defect in plan.defects if finding.status == "new" else ():
            is_watched = finding.surface in defect.surfaces and plan.catalogue.marks_fixed(defect)
            if is_watched and resembles(defect, classified.violation):
                back = f"{defect.id} is back, which {self._session.settings.known} marks as fixed"
                return replace(finding, advice=f"{back}. {defect.cause}")
        return finding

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
            images_checked=counts.images,
            surfaces=[replace(counts, api=surface.api, layer=surface.layer)],
            defects={defect.id: note_of(defect, self._plan.target.cases) for defect in defects},
            findings=list(findings),
        )
        self._run = add_runs(self._run, part)
