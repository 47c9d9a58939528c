"""Resolve the settings into targets, each with its cases and known defects."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pixelproof.core.cases import BUNDLED, Catalogue, Named, read_catalogue, read_known, select
from pixelproof.core.errors import UsageError
from pixelproof.core.known import Defect
from pixelproof.core.surface import Surface, Target
from pixelproof.engine.settings import Settings
from pixelproof.targets import installed_targets, load_target, registered


@dataclass(frozen=True, eq=False)
class Subject:
    """One target of a run."""

    spec: str
    target: Target
    cases: tuple[Named, ...]
    defects: tuple[Defect, ...]

    def surfaces(self, names: tuple[str, ...] = ()) -> list[Surface]:
        """Those named, or else all but the costly ones, which run only when named."""
        every = self.target.surfaces
        return [each for each in every if (each.name in names if names else each.effort)]


def catalogue_of(targets: list[Target], known: str | None = None) -> Catalogue:
    """The bundled catalogue and the targets' own. A host's file replaces their known defects."""
    own = [target.cases for target in targets if target.cases]
    found = read_catalogue([BUNDLED] * BUNDLED.is_dir() + own, by_id=True)
    return Catalogue(found.cases, read_known(Path(known))) if known else found


def plan(settings: Settings) -> list[Subject]:
    named = {spec: load_target(spec) for spec in settings.targets}
    catalogue = catalogue_of(list(named.values()), settings.known)
    chosen = select(settings.cases, catalogue)
    if not named:
        wanted = [each.case.target for each in chosen if each.case.target]
        named = {spec: load_target(spec) for spec in wanted or installed_targets()}
        catalogue = catalogue_of(list(named.values()), settings.known)
    names = {*registered(), *(target.name for target in named.values())}
    users = [(each.handle, each.case.target) for each in chosen]
    users += [
        (f"{settings.known}: {each.id}", each.target)
        for each in catalogue.defects
        if settings.known
    ]
    for place, name in users:
        if name and name not in names:
            raise UsageError(
                f"{place}: unknown target {name!r}; choose from {', '.join(sorted(names))}"
            )
    if len({target.name for target in named.values()}) < len(named):
        raise UsageError(f"two of the targets {', '.join(named)} have the same name")
    return [
        _subject(spec, target, catalogue, chosen, settings.known) for spec, target in named.items()
    ]


def _subject(
    spec: str, target: Target, catalogue: Catalogue, chosen: tuple[Named, ...], known: str | None
) -> Subject:
    cases = tuple(n for n in chosen or catalogue.cases if n.case.target in ("", target.name))
    if chosen and not cases:  # saved on another framework: try it on every surface of this one
        cases = tuple(Named(replace(n.case, surfaces=()), n.handle) for n in chosen)
    defects = tuple(defect for defect in catalogue.defects if defect.target == target.name)
    for named in cases:
        _check_surfaces(named.handle, named.case.surfaces, target)
    for defect in defects:
        _check_surfaces(f"{known or 'known defects'}: {defect.id}", defect.surfaces, target)
    return Subject(spec, target, cases, defects)


def _check_surfaces(place: str, names: tuple[str, ...], target: Target) -> None:
    offered = [surface.name for surface in target.surfaces]
    for name in names:
        if name not in offered:
            raise UsageError(
                f"{place}: {target.name} has no surface {name!r}; it has {', '.join(offered)}"
            )
