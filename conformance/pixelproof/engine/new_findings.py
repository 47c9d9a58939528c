"""What happens to a new violation: shrink it, save it, and recognise it when it comes again."""

import time
from pathlib import Path

from msgspec.structs import replace

from pixelproof.catalogue.cases import Case
from pixelproof.catalogue.classify import Classified
from pixelproof.catalogue.documents import as_toml
from pixelproof.catalogue.output_files import write_atomically
from pixelproof.engine.findings import finding_of, id_for
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.settings import Settings, replay_command
from pixelproof.engine.shrinking import shrink
from pixelproof.engine.surface_runner import SurfaceRunner
from pixelproof.model.conditions import meets
from pixelproof.model.result import Finding
from pixelproof.model.scenario import Scenario
from pixelproof.model.surface import USUAL_CROWD

_SHRINK_SECONDS = 25.0
_SHRINK_TIMEOUT = 5.0  # while shrinking a hang, a call this slow counts as one
_MOST_SHRUNK = 8  # on one surface; past that, a fault is broad and one more case adds little
_MOST_RECORDED = 40


class Shrinker:
    """Makes the findings of one surface's new violations."""

    def __init__(self, runner: SurfaceRunner, target: str, settings: Settings) -> None:
        self._runner, self._target, self._settings = runner, target, settings
        self._found: list[Finding] = []

    def finding_for(self, classified: Classified, outcome: ScenarioResult) -> Finding:
        """Return an earlier finding that explains the violation, or else shrink and save it."""
        violation = classified.violation
        alike = [f for f in self._found if (f.kind, f.cause) == (violation.kind, violation.cause)]
        full = len(self._found) >= (_MOST_RECORDED if self._settings.recording else _MOST_SHRUNK)
        for finding in alike:
            if full or meets(violation.traits, finding.traits):
                return finding
        scenario = outcome.scenario
        if not full:
            scenario, classified = self._shrink(classified, outcome)
        finding = finding_of(
            classified, self._runner.surface, scenario, self._runner.plain_traits()
        )
        for earlier in alike:
            if earlier.traits == finding.traits:
                return earlier
        path = self._save(finding, scenario)
        replay = replay_command(str(path), self._runner.connection.spec, self._settings)
        self._found.append(replace(finding, replay=replay))
        return self._found[-1]

    def _shrink(
        self, classified: Classified, outcome: ScenarioResult
    ) -> tuple[Scenario, Classified]:
        seconds, timeout = _SHRINK_SECONDS, None
        if outcome.fatal:
            # Each call that hangs takes its whole time-out, which grows with its rows.
            seconds *= max(1, len(outcome.scenario.rows) / USUAL_CROWD)
            timeout = min(_SHRINK_TIMEOUT, self._settings.timeout)
        deadline, latest = time.monotonic() + seconds, classified

        def fails(candidate: Scenario) -> bool:
            nonlocal latest
            if time.monotonic() > deadline:
                return False
            for each in self._runner.run(candidate, timeout).classified:
                if _signature(each) == _signature(classified):
                    latest = each
                    return True
            return False

        return shrink(outcome.scenario, fails, classified.violation.row), latest

    def _save(self, finding: Finding, scenario: Scenario) -> Path:
        case = Case(
            id=id_for(finding, self._target, as_toml(scenario)),
            description=finding.message,
            target=self._target,
            surfaces=(finding.surface,),
            scenario=scenario,
        )
        path = Path(self._settings.save, f"{case.id}.toml")
        write_atomically(path, as_toml(case))
        return path


def _signature(classified: Classified) -> tuple[str, str, str]:
    return classified.status, classified.violation.kind, classified.violation.cause
