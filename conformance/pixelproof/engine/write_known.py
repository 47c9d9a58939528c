"""Write a host's own known-defect file from a run."""

import sys

from msgspec.structs import replace

from pixelproof.catalogue.defects import Defect, KnownFile, Symptom, as_variant
from pixelproof.catalogue.documents import as_toml, dotted_line
from pixelproof.engine.findings import id_for
from pixelproof.model.result import Finding, Result, Run, failed_controls


def recorded(known: KnownFile, result: Result) -> KnownFile:
    """Add the new findings, and drop or mark as fixed only what a passing witness vouches for."""
    kept = {defect.id: defect for defect in known.defects if not _is_stale(defect, result)}
    found = (_entry(finding, run) for run in result.runs for finding in recordable(run))
    added = {defect.id: defect for defect in found if defect.id not in kept}
    mended = [each for run in result.runs for each in run.fixed if each not in run.stale]
    return replace(
        known,
        defects=(*kept.values(), *added.values()),
        fixed=tuple(dict.fromkeys((*known.fixed, *mended))) if known.extends else known.fixed,
    )


def recordable(run: Run) -> list[Finding]:
    """Return the new findings, but none from a surface on which a plain image fails.

    That is a broken set-up or a broken change, and its entry would excuse every input.
    """
    broken = failed_controls(run)
    return [each for each in run.findings if each.status == "new" and each.surface not in broken]


def as_text(known: KnownFile) -> str:
    """Write the file so that a `leave_out` line can still be added below its first."""
    head = as_toml(replace(known, defects=(), leave_out={}))
    for target, reasons in known.leave_out.items():
        for surface, reason in reasons.items():
            head += dotted_line(("leave_out", target, surface), reason) + "\n"
    return head + as_toml(KnownFile(known.defects)).partition("\n")[2]


def _is_stale(defect: Defect, result: Result) -> bool:
    return any(as_variant(defect, run.target).id in run.stale for run in result.runs)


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
