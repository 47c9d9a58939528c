"""Turn a verdict into a Finding, with its pictures."""

import base64
import io

import numpy as np
from PIL import Image

from pixelproof.core.judge import Breach
from pixelproof.core.known import Defect
from pixelproof.core.result import DefectNote, Finding, Pictures
from pixelproof.core.scenario import Scenario
from pixelproof.core.surface import Surface
from pixelproof.core.truth import as_rgb
from pixelproof.engine.verdicts import Verdict

_THUMBNAIL = (160, 160)


def finding_of(
    verdict: Verdict, surface: Surface, scenario: Scenario | None, *, pictures: bool = True
) -> Finding:
    breach = verdict.breach
    place = "the whole call" if breach.row is None else f"row {breach.row}"
    given = f" ({breach.reference})" if breach.reference else ""
    return Finding(
        surface=surface.name,
        kind=breach.kind,
        status=verdict.status,
        known_id=verdict.defect.id if verdict.defect else None,
        message=f"{surface.api}, {place}{given}: expected {breach.expected}; got {breach.actual}",
        law=breach.law,
        cause=breach.cause,
        row=breach.row,
        reference=breach.reference,
        expected=breach.expected,
        actual=breach.actual,
        reason=verdict.limit.reason if verdict.limit else "",
        output=breach.output[-3000:],
        scenario=scenario,
        pictures=pictures_of(breach) if pictures else Pictures(),
    )


def note_of(defect: Defect) -> DefectNote:
    return DefectNote(defect.explanation, defect.cause, defect.workaround, defect.link)


def pictures_of(breach: Breach) -> Pictures:
    expected, actual = (None if each is None else as_rgb(each) for each in breach.pictures)
    difference = _difference(expected, actual, breach.kind) if expected and actual else None
    return Pictures(*map(_png, (expected, actual, difference)))


def _difference(expected: Image.Image, actual: Image.Image, kind: str) -> Image.Image:
    """White where the two agree; from pink to red where they differ, by even one level."""
    if kind == "padded":
        aligned = Image.new("RGB", actual.size, "white")
        aligned.paste(expected)
    else:
        aligned = expected.resize(actual.size, Image.Resampling.BICUBIC)
    gap = np.abs(np.asarray(aligned, dtype=int) - np.asarray(actual)).max(axis=2)
    shade = np.where(gap > 0, 170 - np.minimum(gap * 2, 170), 255).astype(np.uint8)
    return Image.fromarray(np.dstack([np.full_like(shade, 255), shade, shade]))


def _png(image: Image.Image | None) -> str:
    if image is None:
        return ""
    file, small = io.BytesIO(), image.copy()
    small.thumbnail(_THUMBNAIL)
    small.save(file, "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode("ascii")
