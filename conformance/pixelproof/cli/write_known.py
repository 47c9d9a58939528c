"""`--write-known`: record a run's new findings, until the same run finds nothing new."""

import sys
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pixelproof.api.result import Finding, Result, Run, failed_controls
from pixelproof.known.cases import read_known
from pixelproof.known.defects import Defect, KnownFile, Symptom, as_variant
from pixelproof.known.documents import as_toml, read_text
from pixelproof.known.known_file import edited
from pixelproof.known.output_files import write_atomically
from pixelproof.runner.settings import Settings
from pixelproof.runner.to_finding import id_for

_MOST_ROUNDS = 8
_WAY_OUT = "fix that, or name the surface under `leave_out`."


def write_known(
    path: Path, first: Result, settings: Settings, run: Callable[[Settings], Result]
) -> list[str]:
    """Write the file, and return what to tell the user.

    One finding can hide another, so the surfaces that got an entry are run again with the file.
    """
    before = read_known(Path(settings.known)) if settings.known else KnownFile(extends="bundled")
    text = read_text(Path(settings.known)) if settings.known else as_toml(before)
    known, result = before, first
    tried = {defect.id for defect in before.defects}
    unsteady: set[str] = set()  # the surfaces on which an entry did not cover its finding
    for number in range(_MOST_ROUNDS + 1):
        entries = _new_entries(result)
        unsteady.update(defect.surfaces[0] for defect in entries if defect.id in tried)
        kept = _refreshed(known, result)
        stale = [
            defect for defect in known.defects if defect not in (*kept.defects, *before.defects)
        ]
        unsteady.update(defect.surfaces[0] for defect in stale)
        added = [defect for defect in entries if defect.surfaces[0] not in unsteady]
        tried.update(defect.id for defect in added)
        earlier, known = known, replace(kept, defects=(*kept.defects, *added))
        if known != earlier or not path.exists():
            write_atomically(path, edited(text, before, known))
        untried = sorted({defect.surfaces[0] for defect in added})
        if not untried or number == _MOST_ROUNDS or not all(one.complete for one in result.runs):
            break
        print(f"pixelproof: trying {path} on {', '.join(untried)}", file=sys.stderr)
        result = run(replace(settings, known=str(path), surfaces=tuple(untried)))
    broken = [name for one in first.runs for name in _broken(one)]
    problems = (
        (broken, "Nothing is recorded for {}, where even a plain image fails: " + _WAY_OUT),
        (unsteady, "On {} a finding depends on earlier calls, so no witness shows it: " + _WAY_OUT),
        (untried, "The last entries for {} are untried: run this again."),
    )
    told = [words.format(", ".join(sorted(names))) for names, words in problems if names]
    return [_tally(path, before, known), *told]


def _refreshed(known: KnownFile, result: Result) -> KnownFile:
    """Drop the host's entries whose witness passed, and mark such bundled ones as fixed."""
    kept = tuple(
        defect
        for defect in known.defects
        if not any(as_variant(defect, run.target).id in run.stale for run in result.runs)
    )
    bundled = [
        defect_id for run in result.runs for defect_id in run.fixed if defect_id not in run.stale
    ]
    fixed = tuple(dict.fromkeys((*known.fixed, *bundled))) if known.extends else known.fixed
    return replace(known, defects=kept, fixed=fixed)


def _broken(run: Run) -> list[str]:
    """Name the surfaces on which a plain image fails, and no library is to blame.

    That is a broken set-up or a broken change, and its entry would excuse every input.
    """
    blamed = {finding.surface for finding in run.findings if _library_version(finding, run)}
    return [name for name in failed_controls(run) if name not in blamed]


def _library_version(finding: Finding, run: Run) -> dict[str, str]:
    """Return the release of the library that raised, if it is one of the image path."""
    name = finding.library.replace("_", "-")
    return {name: f"=={run.libraries[name]}"} if name in run.libraries else {}


def _new_entries(result: Result) -> list[Defect]:
    entries = (
        _entry(finding, run)
        for run in result.runs
        for finding in run.findings
        if finding.status == "new" and finding.surface not in _broken(run)
    )
    return list({entry.id: entry for entry in entries}.values())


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
        owner=finding.library,
        # Only with this release does the entry excuse a plain image.
        dependencies={} if finding.traits else _library_version(finding, run),
        surfaces=(finding.surface,),
        when=finding.traits,
        symptoms=(symptom,),
        witness=finding.scenario,
    )


def _tally(path: Path, before: KnownFile, after: KnownFile) -> str:
    kept = len({defect.id for defect in before.defects} & {defect.id for defect in after.defects})
    added, removed = len(after.defects) - kept, len(before.defects) - kept
    fixed = len(after.fixed) - len(before.fixed)
    marked = f", {fixed} marked as fixed" if fixed else ""
    return f"{path}: {kept} kept, {added} added, {removed} removed{marked}"
