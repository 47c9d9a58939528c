"""The targets and the catalogue, for `pixelproof list` and for the docs."""

from collections.abc import Iterator

from pixelproof.api.result import HARMS, who_meets
from pixelproof.api.surface import Target
from pixelproof.frameworks import is_installed
from pixelproof.known.cases import Catalogue
from pixelproof.known.defects import Defect, defects_of
from pixelproof.reports.markup import escape, link, prose, table
from pixelproof.reports.text import one_line
from pixelproof.runner.to_finding import note_of

_ORIGIN = "Generated from `cases/known/` by `pixelproof list --markdown`."
_COLUMNS = (
    "Defect",
    "Releases",
    "Component",
    "Met by",
    "Harm",
    "What happens",
    "Cause",
    "Workaround",
)


def scope(defect: Defect) -> str:
    dependencies = (f"with {name}{versions}" for name, versions in defect.dependencies.items())
    platforms = ["on " + " and ".join(defect.platforms)] if defect.platforms else []
    return " ".join([defect.versions or "all", *dependencies, *platforms])


def as_text(targets: list[Target], catalogue: Catalogue) -> str:
    lines = [line for target in targets for line in _target(target, catalogue)]
    general = [f"  {n.case.id}: {n.case.description}" for n in catalogue.cases if not n.case.target]
    if general:
        lines += ["cases for every target", *general]
    return "\n".join(map(one_line, lines))


def _target(target: Target, catalogue: Catalogue) -> Iterator[str]:
    yield f"{target.name} ({'installed' if is_installed(target) else 'not installed'})"
    for surface in target.surfaces:
        yield f"  {surface.layer:<8}{surface.name}: {surface.api} {surface.versions}".rstrip()
        yield f"          takes {', '.join(surface.forms)} ({surface.claim})"
        if surface.video:
            yield f"          takes clips as {', '.join(surface.video.storages)}"
    for named in catalogue.cases:
        if named.case.target == target.name:
            yield f"  case    {named.case.id}: {named.case.description}"
    for defect in defects_of(target, catalogue.defects):
        word = "fixed" if catalogue.marks_fixed(defect) else "known"
        yield f"  {word:<8}{defect.id} ({scope(defect)}): {defect.explanation}"
    for name, reason in catalogue.host.leave_out.get(target.name, {}).items():
        yield f"  left out {name}: {reason}"
    yield ""


def as_markdown(targets: list[Target], catalogue: Catalogue) -> str:
    """Tabulate the known defects: each target's own, then those that several share."""
    sections = {
        target.name: [
            _row(defect, [defect.id])
            for defect in catalogue.defects
            if defect.target == target.name
        ]
        for target in targets
    }
    sections["Shared libraries"] = [
        _row(defect, ids)
        for defect in catalogue.defects
        if not defect.target
        and (ids := [variant.id for target in targets for variant in defects_of(target, [defect])])
    ]
    tables = (
        f"## {escape(heading)}\n\n{table([_COLUMNS, *rows])}"
        for heading, rows in sections.items()
        if rows
    )
    return "\n\n".join(["# Known defects", _ORIGIN, *tables])


def _row(defect: Defect, ids: list[str]) -> list[str]:
    return [
        link(", ".join(ids), defect.link),
        prose(f"`{scope(defect)}`"),
        escape(defect.owner),
        prose(who_meets(note_of(defect))),
        "none: it is intended" if defect.intended else HARMS.get(defect.harm, ""),
        *map(prose, (defect.explanation, defect.cause, defect.workaround)),
    ]
