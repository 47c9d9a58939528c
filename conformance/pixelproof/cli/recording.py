"""`--write-known`: record a run's new findings, until the same run finds nothing new."""

import sys
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pixelproof.catalogue.cases import read_known
from pixelproof.catalogue.defects import KnownFile
from pixelproof.catalogue.documents import write_atomically
from pixelproof.engine.settings import Settings
from pixelproof.engine.write_known import as_text, recordable, recorded
from pixelproof.model.result import Result, failed_controls

_MOST_ROUNDS = 8


def write_known(
    path: Path, first: Result, settings: Settings, run: Callable[[Settings], Result]
) -> list[str]:
    """Write the file, and return what to tell the user.

    One finding can hide another, so the surfaces that got an entry are run again with the file.
    """
    before = read_known(Path(settings.known)) if settings.known else KnownFile(extends="bundled")
    known, result = before, first
    for number in range(_MOST_ROUNDS + 1):
        earlier, known = known, recorded(known, result)
        if known != earlier or not path.exists():  # else its comments stay
            write_atomically(path, as_text(known))
        surfaces = sorted({each.surface for one in result.runs for each in recordable(one)})
        is_cut_short = not all(one.complete for one in result.runs)
        if not surfaces or known == earlier or is_cut_short or number == _MOST_ROUNDS:
            break
        print(f"pixelproof: trying {path} on {', '.join(surfaces)}", file=sys.stderr)
        result = run(replace(settings, known=str(path), surfaces=tuple(surfaces), deadline=None))
    lines = [_tally(path, before, known)]
    if broken := [name for one in first.runs for name in failed_controls(one)]:
        lines.append(
            f"Nothing is recorded for {', '.join(broken)}, where even a plain image fails: "
            "mend that, or name the surface under `leave_out`."
        )
    if surfaces:
        lines.append(f"Its entries may not cover all on {', '.join(surfaces)}: run this again.")
    return lines


def _tally(path: Path, before: KnownFile, after: KnownFile) -> str:
    kept = len({each.id for each in before.defects} & {each.id for each in after.defects})
    added, removed = len(after.defects) - kept, len(before.defects) - kept
    fixed = len(after.fixed) - len(before.fixed)
    marked = f", {fixed} marked as fixed" if fixed else ""
    return f"{path}: {kept} kept, {added} added, {removed} removed{marked}"
