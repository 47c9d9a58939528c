"""Say why a row of a user's dataset is lost or damaged, and what to do."""

from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as changed

from pixelproof.api.conditions import meets
from pixelproof.api.data_format import ROW, Flaw
from pixelproof.api.result import Finding, Status
from pixelproof.api.scenario import CONTROL
from pixelproof.audit.request import WorkerConfig
from pixelproof.checks.violation import Violation
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.excuses import Context, classify
from pixelproof.runner.to_finding import finding_of

CLASH = Flaw(
    "these rows load apart, but not together",
    "Give these rows the same keys and types, or put them into separate runs.",
)
_UNEXPLAINED = {
    "row-dropped": "the framework drops the row",
    "crash": "the framework raises an exception",
    "hang": "the framework hangs",
    "pixels-missing": "the row arrives without an image that it names",
    "image-added": "the row arrives with an image that it does not name",
    "wrong-image": "the row arrives with another image",
    "text-changed": "the row arrives with another text",
    "row-added": "the row arrives more than once",
}
_LOOK_INTO_IT = (
    "Nothing is wrong with the row as far as pixelproof can see. Compare it with one that arrives; "
    "if it is valid, report it upstream."
)


def plain_finding(
    config: WorkerConfig,
    file: Path,
    row: int | None,
    flaw: Flaw,
    *,
    kind: str,
    actual: str,
    status: Status = "new",
    reference: str = "",
) -> Finding:
    """Make a finding that no law of the suite covers."""
    place = "the whole file" if row is None else f"row {row}"
    finding = Finding(
        config.surface.name,
        kind,
        status,
        message=f"{place}: {flaw.reason}",
        row=row,
        file=str(file),
        reference=reference,
        actual=actual,
    )
    return _blamed_on(config, finding, flaw)


def _blamed_on(config: WorkerConfig, finding: Finding, flaw: Flaw) -> Finding:
    """Name the flaw, or the known defect behind it if this release has that."""
    defect = next((d for d in config.defects if flaw.defect and d.id.endswith(flaw.defect)), None)
    if defect is None:
        return changed(finding, reason=flaw.reason, advice=flaw.advice)
    status = "advisory" if finding.status == "advisory" else "known"
    return changed(finding, status=status, known_id=defect.id, advice=defect.workaround)


def explained(config: WorkerConfig, violation: Violation, flaws: list[Flaw]) -> Finding:
    """Name the cause: a flaw of the row, a known defect, or a limit. Every lost row counts."""
    certain = [flaw for flaw in flaws if not flaw.only_explains]
    classified = ClassifiedViolation(violation, "new")
    if not certain:
        context = Context(scenario=CONTROL, defects=config.defects, limits=config.limits)
        classified = classify(violation, context)
    finding = finding_of(classified, config.surface, None, pictures=False)
    if classified.defect:  # even a behaviour that is intended costs the user this row
        return changed(finding, status="known", advice=classified.defect.workaround, output="")
    excluding = (e for e in config.limits if e.excludes and meets(violation.traits, e.when))
    limit = classified.limit or next(excluding, None)
    reason = _UNEXPLAINED.get(violation.kind, "the image arrives changed")
    unexplained = f"{reason} ({finding.exception})" if finding.exception else reason
    limits = [Flaw(limit.reason, "Correct or remove the row.")] if limit else []
    flaw = next(iter(certain or flaws or limits), Flaw(unexplained, _LOOK_INTO_IT))
    return _blamed_on(config, changed(finding, status="new", output=""), flaw)


def in_users_words(violation: Violation, output: str = "") -> Violation:
    """Reword a violation of the suite for a row of a user's dataset."""
    if violation.cause == "silently" and output.strip():  # the suite looks only for certain words
        said = f"no row; the framework said: {output.strip().splitlines()[-1]}"
        violation = replace(violation, cause="with a warning", actual=said)
    actual = violation.actual
    if violation.kind == "row-dropped":
        actual = actual.replace("no row", "dropped", 1)
    actual = actual.replace("the pixels of the decoy escaped", "the image in the file")
    actual = actual.replace(f", '{ROW}': Value('int64')", "")  # our column is in no user's file
    expected = "the row, with its images" if violation.bad_row else violation.expected
    return replace(violation, actual=actual, expected=expected)
