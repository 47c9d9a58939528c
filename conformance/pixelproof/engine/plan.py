"""Resolve the settings into targets, each with its cases and known defects."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pixelproof.catalogue.cases import (
    BUNDLED,
    Catalogue,
    NamedCase,
    read_catalogue,
    read_known,
    select_cases,
)
from pixelproof.catalogue.defects import Defect, defects_of
from pixelproof.engine.settings import Settings
from pixelproof.model.errors import UsageError
from pixelproof.model.surface import Surface, Target
from pixelproof.targets import BUILT_IN, installed_targets, load_target, registered


@dataclass(frozen=True, eq=False)
class TargetPlan:
    """One target of a run."""

    spec: str
    target: Target
    cases: tuple[NamedCase, ...]
    defects: tuple[Defect, ...]

    def surfaces(self, names: tuple[str, ...] = ()) -> list[Surface]:
        """Return those named, or else all but the costly ones, which run only when named."""
        every = self.target.surfaces
        return [each for each in every if (each.name in names if names else each.effort)]

    def witness_surfaces(self, defect: Defect) -> list[Surface]:
        """Return the entry's surfaces, without the costly ones if it has others."""
        listed = [each for each in self.target.surfaces if each.name in defect.surfaces]
        return [each for each in listed if each.effort] or listed


def with_built_in(targets: Iterable[Target]) -> list[Target]:
    """Return the targets in which a shared defect's id is looked up. A later one wins."""
    return [*map(load_target, BUILT_IN), *targets]


def catalogue_of(targets: list[Target], known: str | None = None) -> Catalogue:
    """Read the bundled catalogue and the targets' own. A host's file replaces their defects."""
    own = [target.cases for target in targets if target.cases]
    found = read_catalogue([BUNDLED, *own] if BUNDLED.is_dir() else own, by_id=True)
    return Catalogue(found.cases, read_known(Path(known))) if known else found


def make_plans(settings: Settings) -> list[TargetPlan]:
    named = {spec: load_target(spec) for spec in settings.targets}
    catalogue = catalogue_of(list(named.values()), settings.known)
    chosen = select_cases(settings.cases, catalogue, with_built_in(named.values()))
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
        _plan_for(spec, target, catalogue, chosen, settings.known) for spec, target in named.items()
    ]


def _plan_for(
    spec: str,
    target: Target,
    catalogue: Catalogue,
    chosen: tuple[NamedCase, ...],
    known: str | None,
) -> TargetPlan:
    cases = tuple(n for n in chosen or catalogue.cases if n.case.target in ("", target.name))
    if chosen and not cases:  # saved on another framework: try it on every surface of this one
        cases = tuple(NamedCase(replace(n.case, surfaces=()), n.handle) for n in chosen)
    defects = tuple(defects_of(target, catalogue.defects))
    for named in cases:
        _check_surfaces(named.handle, named.case.surfaces, target)
    for defect in defects:
        place = f"{known or 'known defects'}: {defect.id}"
        _check_surfaces(place, defect.surfaces, target)
        if not defect.surfaces:
            used = ", ".join(sorted({name for each in target.surfaces for name in each.uses}))
            raise UsageError(
                f"{place}: no surface of {target.name} uses {defect.uses[0]!r}; "
                f"they use {used or 'nothing by name'}"
            )
    return TargetPlan(spec, target, cases, defects)


def _check_surfaces(place: str, names: tuple[str, ...], target: Target) -> None:
    offered = [surface.name for surface in target.surfaces]
    for name in names:
        if name not in offered:
            raise UsageError(
                f"{place}: {target.name} has no surface {name!r}; it has {', '.join(offered)}"
            )
