"""Resolve the settings into targets, each with its cases and known defects."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pixelproof.api.errors import UsageError
from pixelproof.api.scenario_parts import clips
from pixelproof.api.surface import Successor, Surface, Target
from pixelproof.api.versions import Release
from pixelproof.frameworks import BUILT_IN, installed_targets, load_target, registered
from pixelproof.known.cases import (
    BUNDLED,
    Catalogue,
    NamedCase,
    read_catalogue,
    select_cases,
    with_host_file,
)
from pixelproof.known.defects import Defect, defects_of, fits_machine, ids_of, in_range
from pixelproof.runner.settings import Settings


@dataclass(frozen=True, eq=False)
class TargetPlan:
    """One target of a run."""

    spec: str
    target: Target
    cases: tuple[NamedCase, ...]
    defects: tuple[Defect, ...]
    catalogue: Catalogue

    def surfaces(self, names: tuple[str, ...] = ()) -> list[Surface]:
        """Return those named, or else all but the costly ones, which run only when named."""
        every = self.target.surfaces
        return [
            surface
            for surface in every
            if (surface.name in names if names else is_searched(surface))
        ]

    def surface(self, name: str) -> Surface:
        _check_surfaces("", (name,), self.target)
        return self.surfaces(self.target.current_names([name]))[0]

    def witness_surfaces(self, defect: Defect) -> list[Surface]:
        """Return the entry's surfaces, without the costly ones, or else the first of those."""
        listed = [surface for surface in self.target.surfaces if surface.name in defect.surfaces]
        has_clips = any(clips(defect.witness))
        listed = [s for s in listed if (s.video if has_clips else s.takes_images)] or listed
        return [surface for surface in listed if is_searched(surface)] or listed[:1]

    def is_in_quick(self, surface: Surface) -> bool:
        """Of the costly surfaces, `quick` has the first trainer, and those that a case names."""
        first_trainer = next((other for other in self.target.surfaces if other.trainer), None)
        is_named = any(surface.name in named.case.surfaces for named in self.cases)
        return is_searched(surface) or is_named or surface is first_trainer

    def left_out(self, surface: Surface, *, clips_only: bool = False) -> str:
        """Return the host's reason for not running the surface, or just its clips, if any."""
        for name, reason in self.catalogue.host.leave_out.get(self.target.name, {}).items():
            if self.target.retired.get(name, Successor(name)) == (surface.name, clips_only):
                return reason
        return ""

    def is_hosts(self, defect: Defect) -> bool:
        """Whether the entry stands in the host's own file."""
        return any(defect.id in ids_of(own) for own in self.catalogue.host.defects)

    def may_show(self, defect: Defect, release: Release) -> bool:
        """Whether the entry can excuse this code. Its witness then has the last word."""
        if self.catalogue.marks_fixed(defect):
            return False
        if defect.id in self.catalogue.bundled_ids or not self.is_hosts(defect):
            return release.possibly(defect.versions) and fits_machine(defect)
        return in_range(defect, release.version)  # a host means the number that its code says

    def must_show(self, defect: Defect, release: Release) -> bool:
        """Whether this code has fixed the defect, if its witness passes."""
        return self.may_show(defect, release) and release.surely(defect.versions)


def is_searched(surface: Surface) -> bool:
    """Whether the surface gets sweeps and searches. A trainer takes seconds for each call."""
    return bool(surface.effort) and surface.layer != "trainer"


def with_built_in(targets: Iterable[Target]) -> list[Target]:
    """Return the targets in which a shared defect's id is looked up. A later one wins."""
    return [*map(load_target, BUILT_IN), *targets]


def catalogue_of(targets: list[Target], known: str | None = None) -> Catalogue:
    """Read the bundled catalogue and the targets' own. A host's file changes their defects."""
    own = [target.cases for target in targets if target.cases]
    found = read_catalogue([BUNDLED, *own] if BUNDLED.is_dir() else own, by_id=True)
    if not known:
        return found
    catalogue = with_host_file(found, Path(known))
    named = [(f"{known}: {defect.id}", defect.target) for defect in catalogue.host.defects]
    named += [(f"{known}: leave_out", name) for name in catalogue.host.leave_out]
    for place, name in named:
        _check_target(place, name, targets)
    for target in targets:
        left_out = tuple(catalogue.host.leave_out.get(target.name, ()))
        _check_surfaces(f"{known}: leave_out", left_out, target)
        _check_defects(known, target, catalogue.host.defects)
    return catalogue


def make_plans(settings: Settings) -> list[TargetPlan]:
    named = {spec: load_target(spec) for spec in settings.targets}
    catalogue = catalogue_of(list(named.values()), settings.known)
    chosen = select_cases(settings.cases, catalogue, with_built_in(named.values()))
    if not named:
        wanted = [named.case.target for named in chosen if named.case.target]
        named = {spec: load_target(spec) for spec in wanted or installed_targets()}
        catalogue = catalogue_of(list(named.values()), settings.known)
    for chosen_case in chosen:
        _check_target(chosen_case.handle, chosen_case.case.target, named.values())
    if len({target.name for target in named.values()}) < len(named):
        raise UsageError(f"two of the targets {', '.join(named)} have the same name")
    return [_plan_for(spec, target, catalogue, chosen) for spec, target in named.items()]


def _plan_for(
    spec: str, target: Target, catalogue: Catalogue, chosen: tuple[NamedCase, ...]
) -> TargetPlan:
    cases = tuple(n for n in chosen or catalogue.cases if n.case.target in ("", target.name))
    if chosen and not cases:  # saved on another framework: try it on every surface of this one
        cases = tuple(NamedCase(replace(n.case, surfaces=()), n.handle) for n in chosen)
    cases = tuple(
        NamedCase(replace(n.case, surfaces=target.current_names(n.case.surfaces)), n.handle)
        for n in cases
    )
    for named in cases:
        _check_surfaces(named.handle, named.case.surfaces, target)
    _check_defects("known defects", target, catalogue.defects)
    return TargetPlan(spec, target, cases, tuple(defects_of(target, catalogue.defects)), catalogue)


def _check_target(place: str, name: str, targets: Iterable[Target]) -> None:
    names = {*registered(), *(target.name for target in targets)}
    if name and name not in names:
        choices = ", ".join(sorted(names))
        raise UsageError(f"{place}: unknown target {name!r}; choose from {choices}")


def _check_defects(file: str, target: Target, defects: Iterable[Defect]) -> None:
    for defect in defects_of(target, defects):
        _check_surfaces(f"{file}: {defect.id}", defect.surfaces, target)
        if not defect.surfaces:
            used = ", ".join(sorted({name for surface in target.surfaces for name in surface.uses}))
            raise UsageError(
                f"{file}: {defect.id}: no surface of {target.name} uses {defect.uses[0]!r}; "
                f"they use {used or 'nothing by name'}"
            )


def _check_surfaces(place: str, names: tuple[str, ...], target: Target) -> None:
    offered = [surface.name for surface in target.surfaces]
    for name in names:
        if name not in offered and name not in target.retired:
            problem = f"{target.name} has no surface {name!r}; it has {', '.join(offered)}"
            raise UsageError(f"{place}: {problem}" if place else problem)
