"""`--write-known`: record a run's new findings, until the same run finds nothing new."""

import sys
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pixelproof.catalogue.cases import read_known
from pixelproof.catalogue.defects import KnownFile
from pixelproof.catalogue.output_files import write_atomically
from pixelproof.engine.settings import Settings
from pixelproof.engine.write_known import as_text, new_entries, refreshed
from pixelproof.model.result import Result, failed_controls

_MOST_ROUNDS = 8
_WAY_OUT = "mend that, or name the surface under `leave_out`."


def write_known(
    path: Path, first: Result, settings: Settings, run: Callable[[Settings], Result]
) -> list[str]:
    """Write the file, and return what to tell the user.

    One finding can hide another, so the surfaces that got an entry are run again with the file.
    """
    before = read_known(Path(settings.known)) if settings.known else KnownFile(extends="bundled")
    known, result = before, first
    tried = {defect.id for defect in before.defects}
    unsteady: set[str] = set()  # the surfaces on which an entry did not hold
    for number in range(_MOST_ROUNDS + 1):
        entries = new_entries(result)
        unsteady.update(each.surfaces[0] for each in entries if each.id in tried)
        kept = refreshed(known, result)
        stale = [each for each in known.defects if each not in (*kept.defects, *before.defects)]
        unsteady.update(each.surfaces[0] for each in stale)
        added = [each for each in entries if each.surfaces[0] not in unsteady]
        tried.update(each.id for each in added)
        earlier, known = known, replace(kept, defects=(*kept.defects, *added))
        if known != earlier or not path.exists():  # else its comments stay
            write_atomically(path, as_text(known))
        untried = sorted({each.surfaces[0] for each in added})
        if not untried or number == _MOST_ROUNDS or not all(one.complete for one in result.runs):
            break
        print(f"pixelproof: trying {path} on {', '.join(untried)}", file=sys.stderr)
        result = run(replace(settings, known=str(path), surfaces=tuple(untried), deadline=None))
    broken = [name for one in first.runs for name in failed_controls(one)]
    problems = (
        (broken, "Nothing is recorded for {}, where even a plain image fails: " + _WAY_OUT),
        (unsteady, "On {} a finding depends on earlier calls, so no witness shows it: " + _WAY_OUT),
        (untried, "The last entries for {} are untried: run this again."),
    )
    told = [words.format(", ".join(sorted(names))) for names, words in problems if names]
    return [_tally(path, before, known), *told]


def _tally(path: Path, before: KnownFile, after: KnownFile) -> str:
    kept = len({each.id for each in before.defects} & {each.id for each in after.defects})
    added, removed = len(after.defects) - kept, len(before.defects) - kept
    fixed = len(after.fixed) - len(before.fixed)
    marked = f", {fixed} marked as fixed" if fixed else ""
    return f"{path}: {kept} kept, {added} added, {removed} removed{marked}"
