"""Turn a classified violation into a Finding, with its thumbnails."""

import base64
import io
import re
from pathlib import Path
from zlib import crc32

import numpy as np
from PIL import Image

from pixelproof.api.forms import FAMILIES
from pixelproof.api.result import HARMS, DefectNote, Finding, Pictures
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Surface
from pixelproof.api.traits import Traits
from pixelproof.checks.truth import as_rgb
from pixelproof.checks.violation import Violation
from pixelproof.known.cases import regression_test
from pixelproof.known.defects import Defect
from pixelproof.runner.classified import ClassifiedViolation

_THUMBNAIL = (160, 160)
_STRIP = (1000, 160)


def finding_of(
    classified: ClassifiedViolation,
    surface: Surface,
    scenario: Scenario | None,
    plain: Traits | None = None,
    *,
    pictures: bool = True,
) -> Finding:
    """Make the Finding. Given the control's traits as `plain`, it says how its own differ."""
    violation = classified.violation
    place = "the whole call" if violation.row is None else f"row {violation.row}"
    given = f" ({violation.reference})" if violation.reference else ""
    difference = f"expected {violation.expected}; got {violation.actual}"
    return Finding(
        surface=surface.name,
        kind=violation.kind,
        status=classified.status,
        known_id=classified.defect.id if classified.defect else None,
        message=f"{surface.api}, {place}{given}: {difference}",
        law=violation.law,
        cause=violation.cause,
        row=violation.row,
        reference=violation.reference,
        expected=violation.expected,
        actual=violation.actual,
        reason=classified.limit.reason if classified.limit else "",
        output=violation.output[-3000:],
        traits="" if plain is None else _telling_traits(violation, plain),
        scenario=scenario,
        pictures=pictures_of(violation) if pictures else Pictures(),
        exception=violation.raised[-1].types[0] if violation.raised else "",
        length_limit=violation.length_limit,
        doubt=classified.doubt,
    )


def library_site(violation: Violation, framework: str) -> str:
    """Return the file and line that raised, from its package on, if that is in a library."""
    site = violation.raised[-1].site.replace("\\", "/") if violation.raised else ""
    found = re.search(r"/(?:site|dist)-packages/((\w+)/.*)", site)
    return found[1] if found and found[2] not in (framework, "pixelproof") else ""


def _telling_traits(violation: Violation, plain: Traits) -> str:
    """Return the condition that sets a violation's input apart from the plain control."""
    implied = {f"{scope}form:{family}" for family in FAMILIES for scope in ("", "any:")}
    differences = [
        sorted(traits - plain - implied - {f"any:{trait}" for trait in traits})
        for traits in violation.traits
    ]
    return " ".join(sorted(differences, key=len)[-1])


def id_for(finding: Finding, target: str, content: str) -> str:
    """Make an id for a saved case or a new entry, which ends in a checksum of `content`."""
    name = re.sub(r"[^\w.-]", "-", f"{target}-{finding.surface}-{finding.kind}", flags=re.ASCII)
    return f"{name}-{crc32(content.encode()):08x}"


def note_of(defect: Defect, own_cases: Path | None = None) -> DefectNote:
    return DefectNote(
        explanation=defect.explanation,
        cause=defect.cause,
        workaround=defect.workaround,
        link=defect.link,
        owner=defect.owner,
        harm=HARMS.get(defect.harm, ""),
        inputs=defect.inputs,
        trigger=defect.trigger,
        met_by=defect.met_by,
        setting=defect.setting,
        repro=f"pixelproof repro {defect.id}" if regression_test(defect.id, own_cases) else "",
    )


def pictures_of(violation: Violation) -> Pictures:
    expected, actual = (
        None if picture is None else as_rgb(picture) for picture in violation.pictures
    )
    if violation.strips:
        return Pictures(_png(expected, _STRIP), _png(actual, _STRIP))
    difference = _difference(expected, actual, violation.kind) if expected and actual else None
    return Pictures(*map(_png, (expected, actual, difference)))


def _difference(expected: Image.Image, actual: Image.Image, kind: str) -> Image.Image:
    """Paint white where the two agree, and pink to red where they differ by even one level."""
    if kind == "padded":
        aligned = Image.new("RGB", actual.size, "white")
        aligned.paste(expected)
    else:
        aligned = expected.resize(actual.size, Image.Resampling.BICUBIC)
    gap = np.abs(np.asarray(aligned, dtype=int) - np.asarray(actual)).max(axis=2)
    shade = np.where(gap > 0, 170 - np.minimum(gap * 2, 170), 255).astype(np.uint8)
    return Image.fromarray(np.dstack([np.full_like(shade, 255), shade, shade]))


def _png(image: Image.Image | None, bounds: tuple[int, int] = _THUMBNAIL) -> str:
    if image is None:
        return ""
    file, small = io.BytesIO(), image.copy()
    small.thumbnail(bounds)
    small.save(file, "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode("ascii")
