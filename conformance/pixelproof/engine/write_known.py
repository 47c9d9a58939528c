"""Write a host's own known-defect file from a run."""

import sys

from msgspec.structs import replace

from pixelproof.catalogue.defects import Defect, KnownFile, Symptom, as_variant
from pixelproof.catalogue.documents import as_toml, dotted_line
from pixelproof.engine.findings import id_for
from pixelproof.model.result import Finding, Result, Run, failed_controls


def refreshed(known: KnownFile, result: Result) -> KnownFile:
    """Drop the host's entries whose witness passed, and mark such bundled ones as fixed."""
    kept = tuple(defect for defect in known.defects if not _is_stale(defect, result))
    mended = [each for run in result.runs for each in run.fixed if each not in run.stale]
    fixed = tuple(dict.fromkeys((*known.fixed, *mended))) if known.extends else known.fixed
    return replace(known, defects=kept, fixed=fixed)


def new_entries(result: Result) -> list[Defect]:
    """Make an entry of each new finding, but of none from a surface where a plain image fails.

    That is a broken set-up or a broken change, and its entry would excuse every input.
    """
    entries = (
        _entry(finding, run)
        for run in result.runs
        for finding in run.findings
        if finding.status == "new" and finding.surface not in failed_controls(run)
    )
    return list({entry.id: entry for entry in entries}.values())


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
