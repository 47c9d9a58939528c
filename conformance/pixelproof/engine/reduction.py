"""What happens to a new finding: shrink it, save it, and recognise it when it comes again."""

import re
import time
from pathlib import Path
from zlib import crc32

from msgspec.structs import replace

from pixelproof.core.cases import Case
from pixelproof.core.documents import as_toml, write_atomically
from pixelproof.core.forms import FAMILIES
from pixelproof.core.judge import Breach
from pixelproof.core.result import Finding
from pixelproof.core.scenario import CONTROL, Scenario
from pixelproof.core.surface import USUAL_CROWD
from pixelproof.core.traits import Traits, meets
from pixelproof.engine.findings import finding_of
from pixelproof.engine.probe import Outcome, Probe
from pixelproof.engine.settings import Settings, command
from pixelproof.engine.shrink import shrink
from pixelproof.engine.verdicts import Verdict

_SHRINK_SECONDS = 25.0
_SHRINK_TIMEOUT = 5.0  # while shrinking a hang, a call this slow counts as one
_MOST_SHRUNK = 8  # on one surface; past that, a fault is broad and one more case adds little


class Reducer:
    def __init__(self, probe: Probe, target: str, settings: Settings) -> None:
        self._probe, self._target, self._settings = probe, target, settings
        self._found: list[Finding] = []
        control = probe.layout(CONTROL)
        self._plain = control.traits[0][0] if control else frozenset()

    def reduce(self, verdict: Verdict, outcome: Outcome) -> Finding:
        """The finding for a new verdict: an earlier one that explains it, or its own."""
        breach = verdict.breach
        alike = [f for f in self._found if (f.kind, f.cause) == (breach.kind, breach.cause)]
        full = len(self._found) >= _MOST_SHRUNK
        for finding in alike:
            if full or meets(breach.traits, finding.traits):
                return finding
        scenario = outcome.scenario
        if not full:
            scenario, verdict = self._shrunk(verdict, outcome)
        finding = self.describe(verdict, scenario)
        if same := next((each for each in alike if each.traits == finding.traits), None):
            return same
        finding = replace(finding, replay=self.replay(str(self._save(finding, scenario))))
        self._found.append(finding)
        return finding

    def describe(self, verdict: Verdict, scenario: Scenario) -> Finding:
        finding = finding_of(verdict, self._probe.surface, scenario)
        return replace(finding, traits=telling_traits(verdict.breach, self._plain))

    def replay(self, handle: str, *flags: str) -> str:
        known = ["--known", self._settings.known] if self._settings.known else []
        spec = self._probe.connection.spec
        return command(["pixelproof", "run", handle, "--target", spec, *known, *flags])

    def _shrunk(self, verdict: Verdict, outcome: Outcome) -> tuple[Scenario, Verdict]:
        wanted = ("new", verdict.breach.kind, verdict.breach.cause)
        # Each call that hangs takes its whole time-out, which grows with its rows.
        crowds = len(outcome.scenario.rows) / USUAL_CROWD if outcome.fatal else 1
        deadline = time.monotonic() + _SHRINK_SECONDS * max(1, crowds)
        timeout = min(_SHRINK_TIMEOUT, self._settings.timeout) if outcome.fatal else None
        latest = [verdict]

        def fails(candidate: Scenario) -> bool:
            if time.monotonic() > deadline:
                return False
            verdicts = self._probe.examine(candidate, timeout).verdicts
            same = [v for v in verdicts if (v.status, v.breach.kind, v.breach.cause) == wanted]
            latest.extend(same[:1])
            return bool(same)

        return shrink(outcome.scenario, fails, verdict.breach.row), latest[-1]

    def _save(self, finding: Finding, scenario: Scenario) -> Path:
        name = re.sub(
            r"[^\w.-]", "-", f"{self._target}-{finding.surface}-{finding.kind}", flags=re.A
        )
        case = Case(
            id=f"{name}-{crc32(as_toml(scenario).encode()):08x}",
            description=finding.message,
            target=self._target,
            surfaces=(finding.surface,),
            scenario=scenario,
        )
        path = Path(self._settings.save, f"{case.id}.toml")
        write_atomically(path, as_toml(case))
        return path


def telling_traits(breach: Breach, plain: Traits) -> str:
    """The condition that sets a breach's input apart from the plain control."""
    implied = {f"{scope}form:{family}" for family in FAMILIES for scope in ("", "any:")}
    differences = [
        sorted(traits - plain - implied - {f"any:{trait}" for trait in traits})
        for traits in breach.traits
    ]
    return " ".join(sorted(differences, key=len)[-1])
