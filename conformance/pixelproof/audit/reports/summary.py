"""What every report of an audit says: the verdict, the causes, the token counts, the settings."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby

from pixelproof.api.audit_result import (
    EFFECTS,
    FAILING,
    AffectedRow,
    AuditedJob,
    Effect,
    TokenCounts,
)
from pixelproof.api.result import Finding, Run
from pixelproof.audit.codes import code_of
from pixelproof.reports.text import EXAMPLES, Pairs, counted, filled

_MOST_RANGES, _MOST_FILES = 8, 3  # in one cell of the table
_MOST_LINES = 5  # of one list in the terminal
_EFFECT_WORDS: dict[Effect, str] = {
    "stops": "will not start",
    "crashes": "will crash during training",
    "lost": "loses {rows}",
    "wrong": "trains on {wrong_rows}",
    "unchecked": "{count:,} unchecked",
    "advisory": "{rows} with a warning",
}
STAND_IN = (
    "The stand-in tokenizer counts one token for each byte of text, several times as many as a "
    "real one. Images count as for Qwen."
)


@dataclass(frozen=True)
class Cause:
    """The rows that have one effect for one reason."""

    effect: Effect
    heading: str
    rows: list[AffectedRow]
    examples: list[Finding]
    background: Pairs

    @property
    def outcome(self) -> str:
        of_job = all(affected.row is None for affected in self.rows)
        accepted = ", accepted" if all(affected.accepted for affected in self.rows) else ""
        return _effect_in_words(self.effect, len(self.rows), of_job=of_job) + accepted

    @property
    def code(self) -> str:
        return code_of(self.rows[0].cause)

    @property
    def places(self) -> str:
        by_file: dict[str, list[int | None]] = {}
        for affected in self.rows:
            by_file.setdefault(affected.file, []).append(affected.row)
        places = [f"{file}: {_row_ranges(rows)}" for file, rows in by_file.items()]
        more = [counted(len(places) - _MOST_FILES, "more file")] if places[_MOST_FILES:] else []
        return "; ".join([*places[:_MOST_FILES], *more])


def first_few(lines: list[str], noun: str) -> list[str]:
    """Shorten a list that grows with the number of files."""
    if len(lines) <= _MOST_LINES + 1:
        return lines
    return [*lines[:_MOST_LINES], f"and {counted(len(lines) - _MOST_LINES, f'more {noun}')}"]


def _effect_in_words(effect: Effect, count: int, *, of_job: bool) -> str:
    if of_job and effect == "advisory":
        return counted(count, "warning")
    rows, wrong_rows = counted(count, "row"), counted(count, "wrong row")
    return _EFFECT_WORDS[effect].format(count=count, rows=rows, wrong_rows=wrong_rows)


def _row_ranges(rows: list[int | None]) -> str:
    numbers = sorted({row for row in rows if row is not None})
    if not numbers:
        return "as a whole"
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_MOST_RANGES]]
    rest = sum(map(len, runs[_MOST_RANGES:]))
    noun = "rows" if numbers[1:] else "row"
    return f"{noun} {', '.join(ranges)}" + (f" and {rest:,} more" if rest else "")


def cause_of(finding: Finding) -> str:
    return finding.known_id or finding.reason or f"{finding.kind}: {finding.cause}"


def jobs_of(run: Run) -> list[AuditedJob]:
    """Return the run's jobs, and one for the findings of results that were stored without."""
    jobs = run.audit.jobs if run.audit else []
    listed = {
        (affected.file, affected.row, affected.cause) for job in jobs for affected in job.affected
    }
    others = [
        AffectedRow(finding.file, finding.row, _effect_by_kind(finding), cause_of(finding))
        for finding in run.findings
        if (finding.file, finding.row, cause_of(finding)) not in listed
    ]
    return [*jobs, AuditedJob(affected=others)] if others else jobs


def _effect_by_kind(finding: Finding) -> Effect:
    if finding.status == "advisory":
        return "advisory"
    if finding.kind in ("crash", "hang", "refused"):
        return "crashes"
    return "lost" if finding.kind == "row-dropped" else "wrong"


def causes(run: Run, files: Container[str] | None = None) -> list[Cause]:
    """Group the affected rows, the worst effect first, and within it the most common cause."""
    grouped: dict[tuple[Effect, str], list[AffectedRow]] = {}
    for affected in (row for job in jobs_of(run) for row in job.affected):
        if files is None or affected.file in files:
            grouped.setdefault((affected.effect, affected.cause), []).append(affected)
    findings = {
        (finding.file, finding.row, cause_of(finding)): finding
        for finding in reversed(run.findings)
    }
    found = []
    for (effect, cause), rows in grouped.items():
        shown = (findings.get((row.file, row.row, cause)) for row in rows[:EXAMPLES])
        note = run.defects.get(cause)
        heading = f"{note.explanation} ({cause})" if note else cause
        background = (
            [("component", note.owner), ("cause", note.cause), ("upstream", note.link)]
            if note
            else []
        )
        found.append(Cause(effect, heading, rows, list(filter(None, shown)), filled(background)))
    return sorted(found, key=lambda cause: (EFFECTS.index(cause.effect), -len(cause.rows)))


def details(finding: Finding) -> Pairs:
    """Describe one example as labelled lines."""
    place = finding.file if finding.row is None else f"{finding.file}, row {finding.row}"
    return filled(
        [
            ("where", place),
            ("refers to", finding.reference),
            ("happens", finding.actual or finding.message),
            ("to do", finding.advice),
        ]
    )


def worst_first(affected: AffectedRow) -> tuple[bool, int]:
    """Order the causes of one row. An accepted one still comes before a mere warning."""
    return affected.accepted or affected.effect == "advisory", EFFECTS.index(affected.effect)


def _worst_of_each_row(affected: Iterable[AffectedRow]) -> list[AffectedRow]:
    """Keep one entry for each row: that of its worst effect."""
    worst: dict[tuple[str, int | None], AffectedRow] = {}
    for row in sorted(affected, key=worst_first):
        worst.setdefault((row.file, row.row), row)
    return list(worst.values())


def verdict(run: Run, name: str) -> str:
    """Sum an audit up in one line, in the terms of the user's job."""
    jobs = jobs_of(run)
    worst = [affected for job in jobs for affected in _worst_of_each_row(job.affected)]
    accepted = [affected for affected in worst if affected.accepted]
    tally = Counter(affected.effect for affected in worst if not affected.accepted)
    of_job = {affected.effect for affected in worst if affected.row is None}
    rows, total = sum(job.rows for job in jobs), sum(f.rows for job in jobs for f in job.files)
    if not run.audit:
        rows = sum(counts.rows for counts in run.surfaces)
        tally["unchecked"] += sum(sum(counts.not_applicable.values()) for counts in run.surfaces)
    parts = [_effect_in_words(e, tally[e], of_job=e in of_job) for e in EFFECTS if tally[e]]
    if run.complete and not run.errors and not any(tally[effect] for effect in FAILING):
        is_whole = rows == total and not tally["unchecked"]
        said = "the data loads, and every row arrives" if is_whole else "every checked row arrives"
        parts.insert(
            0, (said.replace("every", "every other") if accepted else said) + _least_limit(jobs)
        )
    if accepted:
        codes = ", ".join(dict.fromkeys(affected.code for affected in accepted))
        parts.append(f"{counted(len(accepted), 'row')} accepted ({codes})")
    if run.audit and rows == total == tally["lost"] > 0:
        parts.append("no row is left to train on")
    if left_out := {file for job in jobs for file in job.left_out}:
        parts.append(f"{counted(len(left_out), 'file')} left out")
    if run.errors:
        parts.append(counted(len(run.errors), "error"))
    if not run.complete:
        parts.append("INCOMPLETE")
    extent = f"{rows:,} of {counted(total, 'row')}" if rows < total else counted(rows, "row")
    extent = f"a sample of {extent}" if any("sample" in job.settings for job in jobs) else extent
    images = counted(run.images_checked, "image")
    parts.append(f"{extent} read, {images} compared in {run.seconds.total:.1f} s")
    return f"{name}: {'; '.join(parts)}"


def _least_limit(jobs: list[AuditedJob]) -> str:
    """Name the length limit that a pass depends on, where none was given."""
    unlimited = [job.tokens for job in jobs if job.tokens.rows_by_length and not job.tokens.limit]
    if not unlimited:
        return ""
    counts = max(unlimited, key=lambda counts: max(counts.rows_by_length))
    most, default = max(counts.rows_by_length)[0], counts.default_limit
    but = f" (the default is {default})" if default and default < most else ""
    return f" if the length limit is at least {most}{but}"


def token_lines(run: Run) -> Iterator[str]:
    """Describe the rows' lengths, separately for jobs that were counted under other limits."""
    alike: dict[tuple[int | None, int | None, bool], list[TokenCounts]] = {}
    for of_job in (job.tokens for job in jobs_of(run) if job.tokens.rows_by_length):
        alike.setdefault((of_job.limit, of_job.default_limit, of_job.stand_in), []).append(of_job)
    for (limit, default, _), counts in alike.items():
        lengths = sorted(pair for count in counts for pair in count.rows_by_length)
        most, place = max((max(count.rows_by_length)[0], count.longest) for count in counts)
        yield (
            f"Tokens in a row: median {_percentile(lengths, 50):,}, 99th percentile "
            f"{_percentile(lengths, 99):,}, longest {most:,} ({place}). "
            f"A limit of {most} would keep them all."
        )
        if bound := limit or default:
            over = counted(sum(rows for length, rows in lengths if length > bound), "row")
            yield (
                f"Over the limit of {limit}: {over}."
                if limit
                else f"No limit was given, so no row fails for its length. {run.target}'s default "
                f"of {default} would lose {over}."
            )
    if any(stand_in for _, _, stand_in in alike):
        yield STAND_IN


def _percentile(lengths: list[tuple[int, int]], percent: int) -> int:
    """Return the least length that this share of the rows is within."""
    so_far = list(accumulate(rows for _, rows in lengths))
    pairs = zip(lengths, so_far, strict=True)
    return next(length for (length, _), rows in pairs if 100 * rows >= percent * so_far[-1])


def settings_of(run: Run, *, is_brief: bool = False) -> Pairs:
    """List what was read, and under which settings."""

    def listed(lines: list[str]) -> list[str]:
        return first_few(lines, "file") if is_brief else lines

    jobs = jobs_of(run)
    read = [f"{f.path} ({counted(f.rows, 'row')})" for job in jobs for f in job.files]
    left_out = [f"{file}: {why}" for job in jobs for file, why in job.left_out.items()]
    pairs = [("read", line) for line in listed(read)]
    pairs += [("left out", line) for line in listed(left_out)]
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for job in (job for job in jobs if job.settings):
        alike.setdefault(tuple(job.settings.items()), []).extend(f.path for f in job.files)
    for settings, files in alike.items():
        pairs += [("for", ", ".join(listed(files))), *settings] if len(alike) > 1 else settings
    pairs.append(("imported", run.path or "nothing"))
    if not run.audit:
        unchecked = (pair for counts in run.surfaces for pair in counts.not_applicable.items())
        pairs += [("unchecked", f"{counted(rows, 'row')}: {why}") for why, rows in unchecked]
    return pairs


def notes(run: Run) -> list[str]:
    return list(dict.fromkeys(note for job in jobs_of(run) for note in job.notes))
