"""Images that the suite's laws allow, and that no user wants to train on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from pixelproof.api.audit_result import Effect
from pixelproof.api.data_format import Flaw
from pixelproof.api.observation import Pixels
from pixelproof.audit.sources import Source
from pixelproof.checks.agreement import PassedImage
from pixelproof.checks.pixels import size_of
from pixelproof.checks.truth import as_rgb
from pixelproof.checks.violation import Violation

BLANKED = "the image arrives blank"
_FLAT, _CONTRAST = 2, 16  # the range of values in a blank image, and the least in a visible one
_STROKE = 3  # pixels, in a small image
_LEAST_GONE, _LEAST_SHARE = 30, 0.05  # pixels, and their share of all that border the ground
_FLATTEN = "Flatten the image on a background of another colour beforehand."
_SCALE = "Scale the image to 8 bits beforehand."
_EXPOSED = "on white", "advisory", Flaw("transparency exposes the colours under it", _FLATTEN)
_TURNED = Flaw("the EXIF rotation is ignored", "Apply the rotation beforehand.")
_VANISHES = Flaw("a part of the image vanishes into its transparent ground", _FLATTEN)
_CLIPPED = Flaw("16-bit levels are clipped at 255", _SCALE)
# For each policy that users seldom intend: the one that they do, and what happens.
_POLICIES: dict[tuple[str, str], tuple[str, Any, Flaw]] = {
    ("exif", "ignored"): ("applied", "wrong", _TURNED),
    ("alpha", "dropped"): _EXPOSED,
    ("alpha", "on black"): _EXPOSED,  # the same pixels, where the clear parts hide black
    ("16-bit", "clipped"): ("scaled", "wrong", _CLIPPED),
}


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


def vanished(number: int, passed: PassedImage) -> tuple[Violation, Flaw] | None:
    """Recognise marks, such as black labels, that get the colour of the ground around them."""
    policy, readings = dict(passed.policy), passed.image.readings
    if policy.get("alpha", "kept") == "kept":
        return None
    white, black = (
        readings[tuple((policy | {"alpha": ground}).items())] for ground in ("on white", "on black")
    )
    clearness, shown = white[..., 0] - black[..., 0], readings[passed.policy]
    is_clear, is_opaque = clearness == 255, clearness < 128
    if not is_clear.any():
        return None
    ground = np.median(shown[is_clear][::17], axis=0).astype(np.int16)
    is_visible = is_opaque & (abs(shown - ground).max(axis=2) > _CONTRAST)
    border = is_opaque & _near(is_clear)
    # Neither the outline of what stays visible, nor the edge of a card that bears it, is content.
    cards = _areas_with(is_visible, is_opaque & ~border)
    gone = np.count_nonzero(border & ~_near(is_visible | cards, 2))
    if gone < max(_LEAST_GONE, _LEAST_SHARE * np.count_nonzero(border)):
        return None
    colour = ", ".join(map(str, ground))
    violation = Violation(
        kind="pixels-changed",
        cause="vanished",
        expected="all that the image shows",
        actual=f"the ground arrives as {colour}, and so do lines or letters on it",
        traits=(),
        row=number,
        reference=passed.image.reference,
        pictures=(white if ground.mean() < 128 else black, passed.pixels),
    )
    return violation, _VANISHES


def _areas_with(marks: Any, areas: Any) -> Any:
    """Return the areas that contain a mark, by spreading it along their rows and columns."""
    for _ in range(4):
        runs = np.cumsum(~areas, dtype=np.int32).reshape(areas.shape)
        is_marked = np.zeros(runs[-1, -1] + 1, dtype=bool)
        is_marked[runs[marks & areas]] = True
        marks, areas = (is_marked[runs] & areas).T, areas.T
    return marks


def _near(marks: Any, strokes: int = 1) -> Any:
    """Widen the marks by so many strokes of a letter."""
    radius = strokes * max(_STROKE, min(marks.shape) // 100)
    for box in ((radius, 0), (0, radius)):  # one at a time, or a single mark is rounded away
        image = Image.fromarray(marks.astype(np.uint8) * 255)
        marks = np.asarray(image.filter(ImageFilter.BoxBlur(box))) > 0
    return marks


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
    """Recognise a policy for rotation, transparency or 16 bits that users seldom intend."""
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
