"""Say why a row of a user's dataset is lost or damaged, and what to do."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace as changed
from PIL import Image

from pixelproof.api.audit_result import Effect
from pixelproof.api.conditions import meets
from pixelproof.api.data_format import ROW, Flaw
from pixelproof.api.observation import Pixels
from pixelproof.api.result import Finding, Status
from pixelproof.api.scenario import CONTROL
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.sources import Source
from pixelproof.checks.agreement import PassedImage
from pixelproof.checks.pixels import size_of
from pixelproof.checks.truth import as_rgb
from pixelproof.checks.violation import Violation
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.excuses import Context, classify
from pixelproof.runner.to_finding import finding_of

CLASH = Flaw(
    "these rows load apart, but not together",
    "Give these rows the same keys and types, or put them into separate runs.",
)
BLANKED = "the image arrives blank"
_FLAT, _CONTRAST = 2, 16  # the range of values in a blank image, and the least in a visible one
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
_FLATTEN = "Flatten the image on a background of another colour beforehand."
_SCALE = "Scale the image to 8 bits beforehand."
_EXPOSED = "on white", "advisory", Flaw("transparency exposes the colours under it", _FLATTEN)
_TURNED = Flaw("the EXIF rotation is ignored", "Apply the rotation beforehand.")
_CLIPPED = Flaw("16-bit levels are clipped at 255", _SCALE)
# For each policy that users seldom intend: the one that they do, and what happens.
_POLICIES: dict[tuple[str, str], tuple[str, Any, Flaw]] = {
    ("exif", "ignored"): ("applied", "wrong", _TURNED),
    ("alpha", "dropped"): _EXPOSED,
    ("alpha", "on black"): _EXPOSED,  # the same pixels, where the clear parts hide black
    ("16-bit", "clipped"): ("scaled", "wrong", _CLIPPED),
}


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


def _contrast(pixels: Pixels) -> int:
    # A whole plane at a time is quick, and an alpha plane that was kept shows an image too.
    planes = np.atleast_3d(pixels).transpose(2, 0, 1)
    return max(int(plane.max()) - int(plane.min()) for plane in planes)


def is_flat(pixels: Pixels) -> bool:
    return _contrast(pixels[::16, ::16]) <= _FLAT and _contrast(pixels) <= _FLAT


def blanked(number: int, source: Source, passed: PassedImage) -> tuple[Violation, Flaw] | None:
    """Recognise an image that had contrast and arrives flat, whatever policy made it so."""
    if not is_flat(passed.pixels):
        return None
    hidden = {("alpha", "dropped"), ("alpha", "kept")}  # colours that no viewer shows
    views = [as_rgb(v) for policy, v in passed.image.readings.items() if hidden.isdisjoint(policy)]
    views += _stretched(source)
    resized = (np.asarray(view.resize(size_of(passed.pixels))) for view in views)
    best = max(resized, key=_contrast)
    if _contrast(best) < _CONTRAST:
        return None
    colour = ", ".join(map(str, np.ravel(passed.pixels[0, 0])))
    violation = Violation(
        kind="pixels-changed",
        cause="flat",
        expected="an image with contrast",
        actual=f"every pixel arrives as {colour}",
        traits=(),
        row=number,
        reference=source.reference,
        pictures=(best, passed.pixels),
    )
    return violation, Flaw(BLANKED, _FLATTEN if "alpha" in dict(passed.policy) else _SCALE)


def _levels(source: Source) -> Any:
    """Return the levels of an image of floats or deep integers, and none of any other."""
    with source.open() as stream, Image.open(stream) as image:
        is_deep = image.mode.startswith(("F", "I"))
        return np.nan_to_num(np.asarray(image if is_deep else [], dtype=float))


def _stretched(source: Source) -> list[Image.Image]:
    """Show a deep image over its own range, as its viewers do."""
    if not (levels := _levels(source)).size:
        return []
    spread = np.ptp(levels) or 1
    return [as_rgb(((levels - levels.min()) / spread * 255).astype(np.uint8))]


def unintended(
    number: int, source: Source, passed: PassedImage
) -> Iterator[tuple[Violation, Flaw, Effect]]:
    """Recognise an image that the suite's laws allow, and that no user wants to train on."""
    for policy in (policy for policy in passed.policy if policy in _POLICIES):
        better, effect, flaw = _POLICIES[policy]
        if flaw is _CLIPPED and _levels(source).max(initial=0) <= 255:
            continue
        intended = tuple(
            (policy[0], better) if other == policy else other for other in passed.policy
        )
        violation = Violation(
            kind="pixels-changed",
            cause=" ".join(policy),
            expected=f"{policy[0]} {better}",
            actual=flaw.reason,
            traits=(),
            row=number,
            reference=passed.image.reference,
            pictures=(passed.image.readings[intended], passed.pixels),
        )
        yield violation, flaw, effect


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
