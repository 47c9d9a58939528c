"""The targets and the catalogue, for `pixelproof list` and for the docs."""

from collections.abc import Iterable, Iterator

from pixelproof.catalogue.cases import Catalogue
from pixelproof.catalogue.defects import HARMS, Defect, defects_of
from pixelproof.model.surface import Target
from pixelproof.reporting.text import one_line
from pixelproof.targets import is_installed

_ORIGIN = "Generated from `cases/known/` by `pixelproof list --markdown`."
_COLUMNS = ("Defect", "Releases", "Bug of", "Harm", "Inputs", "What happens", "Cause", "Way round")


def scope(defect: Defect) -> str:
    dependencies = (f"with {name}{versions}" for name, versions in defect.dependencies.items())
    return " ".join(
        [defect.versions or "all", *dependencies, *(f"on {p}" for p in defect.platforms)]
    )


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
    for named in catalogue.cases:
        if named.case.target == target.name:
            yield f"  case    {named.case.id}: {named.case.description}"
    for defect in defects_of(target, catalogue.defects):
        yield f"  known   {defect.id} ({scope(defect)}): {defect.explanation}"
    yield ""


def as_markdown(targets: list[Target], catalogue: Catalogue) -> str:
    """Tabulate the known defects: each target's own, then those that several share."""
    sections = {
        target.name: [
            _row(each, [each.id]) for each in catalogue.defects if each.target == target.name
        ]
        for target in targets
    }
    sections["Shared libraries"] = [
        _row(defect, ids)
        for defect in catalogue.defects
        if not defect.target
        and (ids := [each.id for target in targets for each in defects_of(target, [defect])])
    ]
    lines = ["# Known defects", "", _ORIGIN]
    for heading, rows in sections.items():
        if rows:
            lines += [
                "",
                f"## {heading}",
                "",
                _cells(_COLUMNS),
                "|" + "---|" * len(_COLUMNS),
                *rows,
            ]
    return "\n".join(lines)


def _row(defect: Defect, ids: list[str]) -> str:
    names = ", ".join(ids)
    return _cells(
        (
            f"[{names}]({defect.link})" if defect.link else names,
            f"`{scope(defect)}`",
            defect.owner,
            HARMS.get(defect.harm, ""),
            defect.inputs,
            defect.explanation,
            defect.cause,
            defect.workaround,
        )
    )


def _cells(cells: Iterable[str]) -> str:
    return "| " + " | ".join(one_line(cell).replace("|", "\\|") for cell in cells) + " |"
