"""One check: run a test's scenarios on a surface, and add up its share of the Result."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from pixelproof.catalogue.classify import Classified
from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import resembles
from pixelproof.engine.availability import absence_of, check_control
from pixelproof.engine.findings import finding_of, note_of
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.session import Session
from pixelproof.engine.settings import replay_command
from pixelproof.model.conditions import meets
from pixelproof.model.result import Finding, Run, Seconds, SurfaceCounts, add_runs
from pixelproof.model.scenario import Scenario, with_rows
from pixelproof.model.surface import Surface
from pixelproof.model.versions import Release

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
            self._add_counts(
                not_applicable={absence.reason: 1},
                install=list(absence.install),
                left_out="" if absence.expected or absence.install else absence.reason,
            )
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
            install=sorted(result.missing_packages),
            behaviours={topic: [what] for topic, what in behaviours},
            tests=[] if self._surface in self._session.abandoned else [purpose.test],
        )
        defects = {each.defect.id: each.defect for each in result.classified if each.defect}
        findings = [self._finding(each, result) for each in result.classified]
        self._add(
            images_checked=result.images,
            findings=findings,
            defects={id: note_of(each, self._plan.target.cases) for id, each in defects.items()},
        )
        if result.rows and purpose.case and self._session.settings.cases:
            self._add(replayed={purpose.case: result.ok})
        if result.rows and purpose.defect and not result.missing_packages:
            self._add_witness(purpose.defect, result)
        return findings

    def _add_witness(self, defect: Defect, result: ScenarioResult) -> None:
        """Note whether a known defect is fixed, or is hidden by another fault."""
        release = self._release
        is_expected = self._plan.must_show(defect, release)
        if not result.ok:
            self._add(masked=[defect.id] if is_expected else [])  # unless it is among the findings
        elif not (self._plan.may_show(defect, release) and self._fails_elsewhere(defect)):
            self._add(cleared=[defect.id])
            if is_expected:
                is_stale = self._plan.is_hosts(defect) and not self._session.settings.cases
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
        return any(result.rows and not result.ok for result in results)

    def _finding(self, classified: Classified, result: ScenarioResult) -> Finding:
        is_new, is_own = classified.status in ("new", "inherited"), self._purpose.kind == "own"
        if is_new and not is_own and (not self._case or self._session.settings.recording):
            shrunk = self._session.new_findings(self._plan, self._surface, classified.status).shrunk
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

    def _example(self, classified: Classified, result: ScenarioResult) -> Finding:
        if self._purpose.kind == "own":
            return finding_of(classified, self._surface, result.scenario, pictures=False)
        if classified.status in ("new", "inherited"):
            new_findings = self._session.new_findings(self._plan, self._surface, classified.status)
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

    def _with_relapse(self, finding: Finding, classified: Classified) -> Finding:
        """Say so if a new finding looks like a known defect that had been fixed."""
        plan, settings = self._plan, self._session.settings
        came_back = self._session.runner(plan, self._surface).came_back
        for defect in plan.defects if finding.status == "new" else ():
            if finding.surface in defect.surfaces and resembles(defect, classified.violation):
                if plan.catalogue.marks_fixed(defect):
                    back = f"{defect.id} is back, which {settings.known} marks as fixed"
                elif self._run.base and (
                    defect.id in came_back or not plan.may_show(defect, self._release)
                ):
                    back = f"{defect.id} is back, which {settings.base} does not have"
                else:
                    continue
                return replace(finding, advice=f"{back}. {defect.cause} {finding.advice}".strip())
        return finding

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
