"""Say why a row of a user's dataset is lost or damaged, and the way round it."""

from collections.abc import Iterator

from msgspec.structs import replace

from pixelproof.audit.evidence import CORRUPT, MISSING
from pixelproof.audit.route import OVER_LIMIT
from pixelproof.catalogue.classify import Classified, classify
from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import resembles
from pixelproof.engine.findings import finding_of
from pixelproof.judge.agreement import PassedImage
from pixelproof.judge.violation import Violation
from pixelproof.model.conditions import meets
from pixelproof.model.result import Finding
from pixelproof.model.surface import Limit, Surface

NOT_JSON, MALFORMED = "the line is not UTF-8 JSON", "the row is not in the framework's format"
CLASH = "these rows load apart, but not together"
_ADVICE = {
    CLASH: "Give these rows the same keys and types, or put them into separate runs.",
    MISSING: "Restore the file or correct the reference. Run the audit from where training runs.",
    CORRUPT: "Fetch the image again, or remove the row.",
    OVER_LIMIT: "Raise the limit, or shrink the row's images or text.",
    NOT_JSON: "Mend or remove the line; a framework that raises on it loads none of the file.",
    "a byte order mark is not claimed": "Save the file as UTF-8 without a byte order mark.",
}
_CORRECT_IT = "Correct or remove the row."
_UNEXPLAINED = "No known defect explains this: check the row's format, then report it upstream."
# For each policy that users seldom intend: the one they do, what happens, and the way round it.
_ADVISORIES = {
    ("exif", "ignored"): (
        "applied",
        "the EXIF rotation is ignored",
        "Apply the rotation beforehand.",
    ),
    ("alpha", "dropped"): (
        "on white",
        "transparency exposes the colours under it",
        "Flatten the image beforehand.",
    ),
    ("16-bit", "clipped"): (
        "scaled",
        "16-bit levels are clipped at 255",
        "Scale the image to 8 bits beforehand.",
    ),
}


def explained(
    violation: Violation, problem: str, surface: Surface, defects: list[Defect], limits: list[Limit]
) -> Finding:
    """In a user's data every lost row counts, claimed by the framework or not."""
    classified = (
        Classified(violation, "new") if problem else classify(violation, defects, limits, resembles)
    )
    unclaimed = next((each for each in limits if each.excludes and _applies(each, violation)), None)
    limit = classified.limit or (None if classified.defect else unclaimed)
    reason = problem or (limit.reason if limit else "")
    advice = (
        classified.defect.workaround
        if classified.defect
        else _ADVICE.get(reason, _CORRECT_IT if reason else _UNEXPLAINED)
    )
    finding = finding_of(classified, surface, None, pictures=False)
    status = "known" if classified.defect else "new"
    return replace(finding, status=status, reason=reason, advice=advice, output="")


def _applies(limit: Limit, violation: Violation) -> bool:
    return meets(violation.traits, limit.when)


def advisories(
    number: int, passed: PassedImage, surface: Surface
) -> Iterator[tuple[Finding, Violation]]:
    for policy in passed.policy:
        if policy in _ADVISORIES:
            better, reason, advice = _ADVISORIES[policy]
            intended = tuple(
                (policy[0], better) if each == policy else each for each in passed.policy
            )
            violation = Violation(
                kind="pixels-changed",
                cause=" ".join(policy),
                expected=f"{policy[0]} {better}",
                actual=reason,
                traits=(),
                row=number,
                reference=passed.image.reference,
                pictures=(passed.image.readings[intended], passed.pixels),
            )
            finding = finding_of(Classified(violation, "advisory"), surface, None, pictures=False)
            yield replace(finding, reason=reason, advice=advice), violation
