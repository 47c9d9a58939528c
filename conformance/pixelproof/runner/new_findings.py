"""What happens to a new violation: shrink it, check that it replays, and save it as a case."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from pixelproof.api.conditions import meets
from pixelproof.api.errors import UsageError
from pixelproof.api.result import Finding
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import USUAL_CROWD
from pixelproof.frameworks import load_target
from pixelproof.known.cases import Case
from pixelproof.known.documents import as_toml, convert, read_toml
from pixelproof.known.output_files import write_atomically
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.scenario_runner import ScenarioResult
from pixelproof.runner.settings import Settings, replay_command, rerun_command
from pixelproof.runner.shrinking import shrink
from pixelproof.runner.surface_runner import SurfaceRunner
from pixelproof.runner.to_finding import finding_of, id_for, library_site

_SHRINK_SECONDS = 25.0
_SHRINK_TIMEOUT = 5.0  # while shrinking a hang, a call this slow counts as one
_MOST_SHRUNK = 8  # on one surface; past that, a fault is broad and one more case adds little
_MOST_RECORDED = 40
_JOB_SHRINK_SECONDS, _MOST_JOBS_SHRUNK = 60.0, 1  # each try is a whole job
_NEEDS_EARLIER_CALLS = (
    "This input passes alone in a new process, so the fault depends on earlier calls or on chance. "
    "The replay repeats the whole run, and may pass."
)
_NOT_REPLAYED = "The replay was not tried. It passes if the fault depends on earlier calls."


class NewFindings:
    """Makes the findings for one surface's new violations.

    `replay` runs a scenario in a new worker, or returns None if there is no time for that.
    """

    def __init__(
        self,
        runner: SurfaceRunner,
        target: str,
        settings: Settings,
        replay: Callable[[Scenario], ScenarioResult | None],
    ) -> None:
        self._runner, self._target, self._settings = runner, target, settings
        self._replay = cache(replay)
        self._found: list[Finding] = []

    def shrunk(self, classified: ClassifiedViolation, result: ScenarioResult) -> Finding:
        """Return an earlier finding that explains the violation, or else shrink and save it."""
        violation = classified.violation
        alike = [f for f in self._found if (f.kind, f.cause) == (violation.kind, violation.cause)]
        most = _MOST_JOBS_SHRUNK if self._runner.surface.trainer else _MOST_SHRUNK
        full = len(self._found) >= (_MOST_RECORDED if self._settings.recording else most)
        for finding in alike:
            if full or meets(violation.traits, finding.traits):
                return finding
        whole = self._finding(classified, result.scenario)
        small = whole if full or result.needs_earlier_calls else self._shrink(classified, result)
        for earlier in alike:
            if earlier.traits == small.traits:
                return earlier
        # Shrinking runs in a used worker, and can remove the rows that fill the framework's cache.
        if small != whole and self._replays(small) is False and self._replays(whole):
            small = replace(whole, traits=small.traits)
        self._found.append(self._with_replay(small, result))
        return self._found[-1]

    def of_case(
        self, classified: ClassifiedViolation, result: ScenarioResult, case: str
    ) -> Finding:
        """Return the finding for a named case, which needs neither shrinking nor saving."""
        finding = self._finding(classified, result.scenario)
        if self._settings.cases == (case,):  # this run is the replay
            return replace(finding, replay=self._command(case))
        return self._with_replay(finding, result, case)

    def _finding(self, classified: ClassifiedViolation, scenario: Scenario) -> Finding:
        plain = self._runner.plain_traits(scenario)
        finding = finding_of(classified, self._runner.surface, self._runner.as_run(scenario), plain)
        package = load_target(self._runner.connection.spec).module.partition(".")[0]
        return replace(finding, raised_in=library_site(classified.violation, package))

    def _with_replay(self, finding: Finding, result: ScenarioResult, case: str = "") -> Finding:
        """Add the command that shows the finding again, with a note if it may not."""
        if finding.scenario == result.scenario and result.was_retried:
            replays: bool | None = not result.needs_earlier_calls
        else:
            replays = self._replays(finding)
        if replays is False:
            command = rerun_command(self._runner.connection.spec, self._settings)
            return replace(finding, replay=command, advice=_NEEDS_EARLIER_CALLS)
        command = self._command(case or str(self._save(finding)))
        return replace(finding, replay=command, advice="" if replays else _NOT_REPLAYED)

    def _replays(self, finding: Finding) -> bool | None:
        """Whether the finding's scenario fails in a new worker; None if that was not tried."""
        if finding.status == "inherited":  # the base's worker has shown it too
            return True
        if (result := self._replay(finding.scenario)) is None:
            return None
        return any(classified.violation.kind == finding.kind for classified in result.unexplained)

    def _command(self, case: str) -> str:
        return replay_command(case, self._runner.connection.spec, self._settings)

    def _shrink(self, classified: ClassifiedViolation, result: ScenarioResult) -> Finding:
        seconds, timeout = _SHRINK_SECONDS, None
        if self._runner.surface.trainer:  # an idle job ends by itself
            seconds = _JOB_SHRINK_SECONDS
        elif result.fatal:
            # Each call that hangs takes its whole time-out, which grows with its rows.
            seconds *= max(1, len(result.scenario.rows) / USUAL_CROWD)
            timeout = min(_SHRINK_TIMEOUT, self._settings.timeout)
        deadline, latest = time.monotonic() + seconds, classified

        def fails(candidate: Scenario) -> bool:
            nonlocal latest
            if time.monotonic() > deadline:
                return False
            for classified in self._runner.run_once(candidate, timeout).unexplained:
                if _is_still(latest, classified):
                    latest = classified
                    return True
            return False

        smallest = shrink(result.scenario, fails, classified.violation.row)
        return self._finding(latest, smallest)

    def _save(self, finding: Finding) -> Path:
        """Write the case. A file that is already there stays, since the user may have edited it."""
        assert finding.scenario is not None
        name = id_for(finding, self._target, as_toml(finding.scenario))
        for number in count(1):
            case = Case(
                id=name if number == 1 else f"{name}-{number}",
                description=finding.message,
                target=self._target,
                surfaces=(finding.surface,),
                scenario=finding.scenario,
            )
            path = Path(self._settings.save, f"{case.id}.toml")
            if not path.exists():
                write_atomically(path, as_toml(case))
                break
            if _runs_the_same(path, case):
                break
        return path


def _is_still(found: ClassifiedViolation, simpler: ClassifiedViolation) -> bool:
    """Whether a simpler input shows the same fault. On it, the base may settle a doubt."""
    one, two = found.violation, simpler.violation
    is_judged_alike = found.doubt or (found.status, "") == (simpler.status, simpler.doubt)
    return (one.kind, one.cause) == (two.kind, two.cause) and bool(is_judged_alike)


def _runs_the_same(path: Path, case: Case) -> bool:
    with suppress(UsageError):
        saved = convert(read_toml(path), Case, path)
        return replace(saved, id=case.id, description=case.description, source="") == case
    return False
