"""One check: run a test's scenarios on a surface, and add up its share of the Result."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from pixelproof.api.conditions import meets
from pixelproof.api.errors import UsageError
from pixelproof.api.result import Finding, Run, Seconds, SurfaceCounts, add_runs
from pixelproof.api.scenario import Scenario
from pixelproof.api.scenario_parts import with_rows
from pixelproof.api.surface import Surface
from pixelproof.api.versions import Release
from pixelproof.known.defects import Defect
from pixelproof.known.matching import fingerprints
from pixelproof.runner.availability import absence_of, check_control, not_run_error
from pixelproof.runner.classified import Absence, ClassifiedViolation
from pixelproof.runner.plan import TargetPlan
from pixelproof.runner.scenario_runner import ScenarioResult
from pixelproof.runner.session import Session
from pixelproof.runner.settings import replay_command
from pixelproof.runner.to_finding import finding_of, note_of

Behaviours = Iterable[tuple[str, str]]  # such as ("alpha/path", "on white")
_ABANDONED = "not run, after a hang or a death on this surface"
_NOT_CHECKED = "not checked: it takes images, and pixelproof has no surface for it"
_CONTROL_FAILED = "not run, since even a plain image fails on this surface"


@dataclass(frozen=True)
class Purpose:
    """What a check is for. The default is a user's own test: nothing is shrunk, saved or cut."""

    kind: Literal["own", "control", "case", "witness", "generated"] = "own"
    test: str = ""  # its name in the Result, such as `sweep_names`
    law: str = "cases"  # under which the Result counts its rows
    case: str = ""  # what to type to run the named case again
    defect: Defect | None = None  # whose witness the scenario is
    behaviours: Callable[[ScenarioResult], Behaviours] | None = None


class SurfaceCheck:
    def __init__(
        self, session: Session, plan: TargetPlan, surface: Surface, purpose: Purpose
    ) -> None:
        self._session, self._plan, self._surface, self._purpose = session, plan, surface, purpose
        self._connection = session.connection(plan)
        self._start = self._clocks()
        retired = {name: successor.name for name, successor in plan.target.retired.items()}
        self._run = Run(plan.target.name, strict=session.settings.strict, retired=retired)
        self._examples: dict[Hashable, Finding] = {}
        self.is_available = False

    def run(self, scenarios: Iterable[Scenario]) -> None:
        """Judge each scenario in turn. A finding is classified and kept, and the loop goes on."""
        if not self._is_ready():
            return
        runner, kind = self._session.runner(self._plan, self._surface), self._purpose.kind
        run = runner.run_cached if kind in ("control", "witness") else runner.run
        for scenario in scenarios:
            if kind == "generated" and self._surface in self._session.abandoned:
                self._add_counts(not_applicable={_ABANDONED: len(scenario.rows)})
                continue
            result = run(scenario)
            hidden = self._hidden_rows(result, self._add_result(result))
            if hidden and kind == "generated":
                self.run([with_rows(scenario, hidden)])
            if self._session.settings.exit_first and any(
                f.status == "new" for f in self._run.findings
            ):
                break

    def share(self) -> Run:
        """Return what has been found so far."""
        spent = (now - then for now, then in zip(self._clocks(), self._start, strict=True))
        return replace(self._run, seconds=Seconds(*spent))

    def _is_ready(self) -> bool:
        """Whether the surface is there, and its control lets this check go on."""
        if self._session.no_room:
            raise self._session.no_room
        stamped = self._connection.identity().stamp(self._run)
        self._run = replace(stamped, base=self._session.base_for(self._plan))
        if absence := absence_of(self._session, self._plan, self._surface):
            self._add_counts(not_applicable={absence.reason: 1})
            self._add_absence(absence)
            return False
        self.is_available = True
        control = self._session.runner(self._plan, self._surface).control()
        self._add_counts(control="new" if control.new else "passed" if control.images else "known")
        if reason := self._plan.left_out(self._surface, clips_only=True):
            known = self._session.settings.known
            self._add_counts(left_out=f"only its clips are left out by {known}: {reason}")
        if self._purpose.kind == "control":
            check_control(self._surface, control)
            parts = self._connection.identity().unchecked
            self._add(surfaces=[SurfaceCounts(name, left_out=_NOT_CHECKED) for name in parts])
        is_asked_for = self._purpose.kind in ("own", "control") or self._session.settings.cases
        if is_asked_for or not control.new:
            return True
        # Every scenario would fail in the same way, so one test reports the control for all.
        if self._surface not in self._session.reported_controls:
            self._session.reported_controls.add(self._surface)
            self._purpose = Purpose("control", "control", "control")
            self._add_result(control)
        self._add_counts(not_applicable={_CONTROL_FAILED: 1})
        return False

    def _add_absence(self, absence: Absence) -> None:
        """Note what did not run. The Collector makes that an error, except in a user's test."""
        if absence.kind == "broken" and self._purpose.kind == "own":
            names, known = [self._surface.name], self._session.settings.known
            raise UsageError(not_run_error(self._run.target, names, absence.reason, known))
        self._add_counts(
            install=list(absence.install),
            inapplicable=absence.reason if absence.kind == "inapplicable" else "",
            left_out=absence.reason if absence.kind == "left out" else "",
            not_run=absence.reason if absence.is_error else "",
        )

    def _hidden_rows(self, result: ScenarioResult, findings: list[Finding]) -> list[int]:
        """Return the rows that an inherited failure of the whole call has kept from the judge."""
        pairs = zip(result.classified, findings, strict=True)
        blamed = [f.traits for c, f in pairs if c.status == "inherited" and c.violation.row is None]
        others = [n for n, own in result.traits.items() if not any(meets(own, b) for b in blamed)]
        return sorted(others) if len(others) < len(result.traits) else []

    def _add_result(self, result: ScenarioResult) -> list[Finding]:
        purpose = self._purpose
        if result.fatal and result.unexplained:
            self._session.abandoned.add(self._surface)
        behaviours = purpose.behaviours(result) if purpose.behaviours else ()
        self._add_counts(
            rows=result.rows,
            images=result.images,
            laws={purpose.law: result.rows},
            checks={law: count for law, count in result.checks.items() if count},
            not_applicable=dict(result.not_applicable),
            stopped=[purpose.test] if self._was_stopped(result) else [],
            behaviours={topic: [what] for topic, what in behaviours},
            tests=[] if self._surface in self._session.abandoned else [purpose.test],
        )
        for absence in result.absences:
            self._add_absence(absence)
        defects = {
            classified.defect.id: classified.defect
            for classified in result.classified
            if classified.defect
        }
        findings = [self._finding(classified, result) for classified in result.classified]
        self._add(
            images_checked=result.images,
            findings=findings,
            defects={
                id: note_of(defect, self._plan.target.cases) for id, defect in defects.items()
            },
        )
        has_passed = (
            result.clears(purpose.defect) and not result.new if purpose.defect else result.ok
        )
        if result.rows and purpose.case and self._session.settings.cases:
            self._add(replayed={purpose.case: has_passed})
        if result.rows and purpose.defect and not result.absences:
            self._add_witness(purpose.defect, has_passed=has_passed)
        return findings

    def _was_stopped(self, result: ScenarioResult) -> bool:
        """Whether a known or inherited fault has ended a generated job before any comparison."""
        is_job = self._surface.trainer and self._purpose.kind == "generated"
        return bool(is_job and result.failures and not result.images and not result.new)

    def _add_witness(self, defect: Defect, *, has_passed: bool) -> None:
        """Note whether a known defect is fixed, or is hidden by another fault."""
        release = self._release
        is_expected = self._plan.must_show(defect, release)
        if not has_passed:
            self._add(masked=[defect.id] if is_expected else [])  # unless it is among the findings
        elif not (self._plan.may_show(defect, release) and self._fails_elsewhere(defect)):
            self._add(cleared=[defect.id])
            if is_expected:
                settings = self._session.settings
                is_stale = self._plan.is_hosts(defect) and not (
                    settings.cases or settings.overrides
                )
                self._add(
                    fixed=[defect.id],
                    stale=[defect.id] if is_stale else [],
                    defects={defect.id: note_of(defect, self._plan.target.cases)},
                )

    def _fails_elsewhere(self, defect: Defect) -> bool:
        """Whether the witness fails on another surface, whose own test may not be selected."""
        results = (
            self._session.runner(self._plan, surface).run_cached(defect.witness)
            for surface in self._plan.witness_surfaces(defect)
            if surface is not self._surface and not absence_of(self._session, self._plan, surface)
        )
        return any(result.rows and not result.clears(defect) for result in results)

    def _finding(self, classified: ClassifiedViolation, result: ScenarioResult) -> Finding:
        is_new, is_own = classified.status in ("new", "inherited"), self._purpose.kind == "own"
        needs_shrinking = not self._case or classified.doubt or self._session.settings.recording
        if is_new and not is_own and needs_shrinking:
            shrunk = self._session.new_findings(self._plan, self._surface, classified).shrunk
            return self._with_relapse(shrunk(classified, result), classified)
        violation, defect = classified.violation, classified.defect
        key = (
            classified.status,
            violation.kind,
            violation.cause,
            defect and defect.id,
            classified.limit,
        )
        if key not in self._examples:  # thumbnails are costly, and the first example will do
            self._examples[key] = self._with_relapse(self._example(classified, result), classified)
        return self._examples[key]

    def _example(self, classified: ClassifiedViolation, result: ScenarioResult) -> Finding:
        if self._purpose.kind == "own":
            return finding_of(classified, self._surface, result.scenario, pictures=False)
        if classified.status in ("new", "inherited"):
            new_findings = self._session.new_findings(self._plan, self._surface, classified)
            return new_findings.of_case(classified, result, self._case)
        finding = finding_of(classified, self._surface, result.scenario)
        if not classified.defect or classified.defect.intended:
            return finding  # an advisory finding fails no command
        case, settings = self._case or classified.defect.id, self._session.settings
        return replace(finding, replay=replay_command(case, self._plan.spec, settings, "--strict"))

    @property
    def _case(self) -> str:
        """The case that replays this check's findings. A witness's id names one defect only."""
        return "" if self._purpose.defect else self._purpose.case

    def _with_relapse(self, finding: Finding, classified: ClassifiedViolation) -> Finding:
        """Say so if a new finding is a known defect that had been fixed."""
        for defect in self._plan.defects if finding.status == "new" else ():
            if finding.surface in defect.surfaces and (back := self._relapse(defect, classified)):
                return replace(finding, advice=f"{back}. {defect.cause} {finding.advice}".strip())
        return finding

    def _relapse(self, defect: Defect, classified: ClassifiedViolation) -> str:
        """Return the words for a defect that is back, if the violation shows that."""
        settings, runner = self._session.settings, self._session.runner(self._plan, self._surface)
        violation = classified.violation
        marks = fingerprints(defect, violation)
        # The type of an exception says little. It counts only for a defect that this code had of
        # late, and only while a plain image passes.
        is_telling = marks and not violation.raised
        is_particular = marks and not runner.control().new
        is_older = self._run.base and not self._plan.may_show(defect, self._release)
        if self._plan.catalogue.marks_fixed(defect) and (is_telling or is_particular):
            words = f"{defect.id} is back, which {settings.known} marks as fixed"
        elif (is_older and is_telling) or (
            defect.id in runner.came_back and (is_telling or is_particular)
        ):
            words = f"{defect.id} is back, which {settings.base} does not have"
        else:
            return ""
        return words if marks & runner.shown_by_witness(defect) else ""

    @property
    def _release(self) -> Release:
        return self._connection.identity().release

    def _add_counts(self, **fields: Any) -> None:
        surface = self._surface
        self._add(surfaces=[SurfaceCounts(surface.name, surface.api, surface.layer, **fields)])

    def _add(self, **fields: Any) -> None:
        self._run = add_runs(self._run, Run(self._run.target, **fields))

    def _clocks(self) -> tuple[float, float, float]:
        connection = self._connection
        return time.perf_counter(), connection.import_seconds, connection.framework_seconds
