"""The targets and the catalogue, for `pixelproof list` and for the docs."""

from collections.abc import Iterator

from pixelproof.core.cases import Catalogue
from pixelproof.core.known import Defect
from pixelproof.core.surface import Target
from pixelproof.reporting.text import one_line
from pixelproof.targets import is_installed


def scope(defect: Defect) -> str:
    dependencies = (f"with {name}{versions}" for name, versions in defect.dependencies.items())
    return " ".join(
        [defect.versions or "all", *dependencies, *(f"on {p}" for p in defect.platforms)]
    )


def as_text(targets: list[Target], catalogue: Catalogue) -> str:
    lines = [line for target in targets for line in _target(target, catalogue)]
    general = [f"  {n.case.id}: {n.case.description}" for n in catalogue.cases if not n.case.target]
    return "\n".join(map(one_line, [*lines, *["cases for every target"] * bool(general), *general]))


def _target(target: Target, catalogue: Catalogue) -> Iterator[str]:
    yield f"{target.name} ({'installed' if is_installed(target) else 'not installed'})"
    for surface in target.surfaces:
        yield f"  {surface.layer:<8}{surface.name}: {surface.api} {surface.versions}".rstrip()
        yield f"          takes {', '.join(surface.forms)} ({surface.claim})"
    for named in catalogue.cases:
        if named.case.target == target.name:
            yield f"  case    {named.case.id}: {named.case.description}"
    for defect in catalogue.defects:
        if defect.target == target.name:
            yield f"  known   {defect.id} ({scope(defect)}): {defect.explanation}"
    yield ""


def as_markdown(targets: list[Target], catalogue: Catalogue) -> str:
    lines = [
        "# Known defects",
        "",
        "Generated from `cases/known/` by `pixelproof list --markdown`.",
    ]
    for target in targets:
        if defects := [each for each in catalogue.defects if each.target == target.name]:
            lines += [
                "",
                f"## {target.name}",
                "",
                "| Defect | Releases | What happens | Cause | Way round |",
            ]
            lines += ["|---|---|---|---|---|", *map(_row, defects)]
    return "\n".join(lines)


def _row(defect: Defect) -> str:
    name = f"[{defect.id}]({defect.link})" if defect.link else defect.id
    cells = (name, f"`{scope(defect)}`", defect.explanation, defect.cause, defect.workaround)
    return "| " + " | ".join(one_line(cell).replace("|", "\\|") for cell in cells) + " |"
