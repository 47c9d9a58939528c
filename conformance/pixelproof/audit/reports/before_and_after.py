"""What changed between two audits of the same files."""

import re
from collections.abc import Iterator

from pixelproof.api.audit_result import FAILING, Effect
from pixelproof.api.result import Result, Run, is_audit, shared_files
from pixelproof.audit.reports.summary import Cause, causes, jobs_of
from pixelproof.reports.changes import Change, Comparison, Word, compare

# An audit stores its causes in words, and earlier releases used other words for the same causes.
_SYNONYMS = {
    r"\ba picture\b": "an image",
    r"\bpicture\b": "image",
    r"\bsound\b": "valid",
    r"\b(?:holds|contains|needs|stands around|surrounds|stands|is)\b": "has",
}


def audit_comparisons(result: Result) -> list[Comparison]:
    return compare(result, _read_the_same, lambda old, new: list(_changes(old, new)))


def _read_the_same(old: Run, new: Run) -> bool:
    are_audits = is_audit(old) and is_audit(new) and old.target == new.target
    return are_audits and bool(shared_files(old, new))


def _changes(old: Run, new: Run) -> Iterator[Change]:
    """Yield each cause whose rows differ in the shared files, with its rows before and now."""
    pairs = shared_files(old, new)
    before, after = (
        {(cause.effect, _key_of(cause.heading)): cause for cause in found}
        for found in (
            causes(old, {one.path for one, _ in pairs}),
            causes(new, {two.path for _, two in pairs}),
        )
    )
    renamed = {one.path: two.path for one, two in pairs}
    for key, cause in (before | after).items():
        (effect, heading), then, now = key, before.get(key), after.get(key)
        rows_then = (
            {(renamed[affected.file], affected.row) for affected in then.rows} if then else set()
        )
        rows_now = {(affected.file, affected.row) for affected in now.rows} if now else set()
        if rows_then == rows_now:
            continue
        word: Word = "changed"
        if effect in FAILING and not now and _rules_out(new, after, heading, rows_then):
            word = "fixed"
        elif effect in FAILING and not then and _rules_out(old, before, heading, rows_now):
            word = "broke"
        said = (f"{cause.outcome} ({cause.places})" if cause else "none" for cause in (then, now))
        yield Change(word, cause.heading, "before: {}; now: {}".format(*said))


def _key_of(heading: str) -> str:
    for pattern, word in _SYNONYMS.items():
        heading = re.sub(pattern, word, heading)
    return heading


def _rules_out(
    run: Run,
    found: dict[tuple[Effect, str], Cause],
    heading: str,
    rows: set[tuple[str, int | None]],
) -> bool:
    """Whether an audit checked these rows, and found this cause nowhere."""
    read_all = all(job.rows == sum(file.rows for file in job.files) for job in jobs_of(run))
    unchecked = {
        r.row for cause in found.values() if cause.effect == "unchecked" for r in cause.rows
    }
    is_absent = all(heading != other for _, other in found)
    return run.complete and read_all and is_absent and unchecked.isdisjoint(n for _, n in rows)
