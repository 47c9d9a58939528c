"""Write a host's own known-defect file from a run."""

import sys
from pathlib import Path

from msgspec.structs import replace

from pixelproof.catalogue.cases import read_known
from pixelproof.catalogue.defects import Defect, KnownFile, Symptom, as_variant
from pixelproof.catalogue.documents import as_toml, write_atomically
from pixelproof.engine.findings import id_for
from pixelproof.engine.plan import make_plans
from pixelproof.engine.settings import Settings
from pixelproof.model.result import Finding, Result, Run


def write_known(path: Path, result: Result, settings: Settings) -> str:
    """Add the new findings, and remove only the entries whose witness ran and passed."""
    listed = read_known(Path(settings.known)) if settings.known else _bundled(settings)
    kept = {defect.id: defect for defect in listed if not _is_fixed(defect, result)}
    found = (_entry(f, run) for run in result.runs for f in run.findings if f.status == "new")
    added = {defect.id: defect for defect in found if defect.id not in kept}
    if added or len(kept) < len(listed) or not path.exists():  # else its comments stay
        write_atomically(path, as_toml(KnownFile((*kept.values(), *added.values()))))
    return f"{path}: {len(kept)} kept, {len(added)} added, {len(listed) - len(kept)} removed"


def _bundled(settings: Settings) -> tuple[Defect, ...]:
    """Return the targets' entries. Those with `uses` list no surfaces, so as to reach new ones."""
    defects = (defect for plan in make_plans(settings) for defect in plan.defects)
    return tuple(replace(defect, surfaces=()) if defect.uses else defect for defect in defects)


def _is_fixed(defect: Defect, result: Result) -> bool:
    return any(as_variant(defect, run.target).id in run.fixed for run in result.runs)


def _entry(finding: Finding, run: Run) -> Defect:
    assert finding.scenario is not None
    content = ascii((finding.cause, finding.traits, finding.scenario, sys.platform))
    if finding.exception:
        symptom = Symptom(finding.kind, exception=finding.exception)
    else:
        symptom = Symptom(finding.kind, cause=finding.cause)
    return Defect(
        id=id_for(finding, run.target, content),
        target=run.target,
        explanation=finding.message,
        # Seen on Windows alone, it may be a Windows defect, and would be stale elsewhere.
        platforms=("win32",) if sys.platform == "win32" else (),
        surfaces=(finding.surface,),
        when=finding.traits,
        symptoms=(symptom,),
        witness=finding.scenario,
    )
