"""Write a host's own known-defect file from a run."""

import re
import sys
from pathlib import Path
from zlib import crc32

from pixelproof.core.documents import as_toml, write_atomically
from pixelproof.core.known import Defect, KnownFile, Symptom
from pixelproof.core.result import Finding, Result, Run
from pixelproof.engine.plan import catalogue_of, plan
from pixelproof.engine.settings import Settings


def refresh_known(path: Path, result: Result, settings: Settings) -> str:
    """Add the new findings, and remove only the entries whose witness ran and passed."""
    targets = [subject.target for subject in plan(settings)]
    listed = catalogue_of(targets, settings.known).defects
    if not settings.known:
        listed = tuple(each for each in listed if each.target in {t.name for t in targets})
    fixed = {each for run in result.runs for each in run.fixed}
    kept = {defect.id: defect for defect in listed if defect.id not in fixed}
    found = (_entry(f, run) for run in result.runs for f in run.findings if f.status == "new")
    added = {defect.id: defect for defect in found if defect.id not in kept}
    if added or len(kept) < len(listed) or not path.exists():  # else its comments stay
        write_atomically(path, as_toml(KnownFile((*kept.values(), *added.values()))))
    return f"{path}: {len(kept)} kept, {len(added)} added, {len(listed) - len(kept)} removed"


def _entry(finding: Finding, run: Run) -> Defect:
    assert finding.scenario is not None
    name = re.sub(r"[^\w.-]", "-", f"{run.target}-{finding.surface}-{finding.kind}", flags=re.A)
    mark = crc32(ascii((finding.cause, finding.traits, finding.scenario, sys.platform)).encode())
    return Defect(
        id=f"{name}-{mark:08x}",
        target=run.target,
        explanation=finding.message,
        # Seen on Windows alone, it may be a Windows defect, and would be stale elsewhere.
        platforms=("win32",) if sys.platform == "win32" else (),
        surfaces=(finding.surface,),
        when=finding.traits,
        symptoms=(Symptom(finding.kind, f"^{re.escape(finding.cause)};"),),
        witness=finding.scenario,
    )
