"""The markers of the suite's tests: on which surfaces each test runs, and what it is for."""

from collections.abc import Iterable, Iterator
from typing import Any

import pytest

from pixelproof.api.surface import Surface
from pixelproof.runner.plan import TargetPlan, is_searched
from pixelproof.runner.settings import Settings
from pixelproof.runner.surface_check import Purpose

# In the order in which they run on a surface.
MARKERS = {
    "control": ": one plain image, on every surface",
    "case": ": each named case, on its surfaces",
    "sweep": "(name, law, needs=None, quick=False, behaviours=None): a fixed list of scenarios",
    "search": "(law, needs=None): random scenarios",
    "job": "(name=None): a standard job, for the trainers that name it, or else random jobs",
    "witness": ": each known defect's witness, on its surfaces",
}


def marker_of(marks: Iterable[pytest.Mark]) -> pytest.Mark | None:
    return next((mark for mark in marks if mark.name in MARKERS), None)


def parameters(marker: pytest.Mark, plan: TargetPlan, settings: Settings) -> Iterator[Any]:
    """Yield `(target, surface)` for each run of a test, with its case or defect if it has one."""
    for surface in plan.target.surfaces:
        if settings.surfaces and surface.name not in settings.surfaces:
            continue
        name = f"{plan.target.name}-{surface.name}"
        # One process runs a surface's tests, so that a crash stops the same ones under any --jobs.
        group = pytest.mark.xdist_group(f"{plan.target.name}-{_group_of(surface, plan).name}")
        for suffix, values in _runs_on(surface, marker, plan, settings):
            yield pytest.param(plan.spec, surface, *values, id=name + suffix, marks=group)


def _group_of(surface: Surface, plan: TargetPlan) -> Surface:
    """Return the surface in whose process this one runs.

    The trainers share one, since each process would import them anew. They take longest, and xdist
    starts with the group that has most tests, so they join the surface with most known defects.
    """
    if not surface.trainer:
        return surface
    return max(
        filter(is_searched, plan.target.surfaces),
        key=lambda surface: sum(surface.name in defect.surfaces for defect in plan.defects),
        default=surface,
    )


def _runs_on(
    surface: Surface, marker: pytest.Mark, plan: TargetPlan, settings: Settings
) -> list[tuple[str, list[object]]]:
    """List a test's runs on one surface: the end of each one's id, and its further arguments."""
    cases = [named for named in plan.cases if surface in plan.surfaces(named.case.surfaces)]
    is_whole = not settings.cases  # a replay runs only its cases
    is_in_profile = is_whole and (is_searched(surface) or settings.profile != "quick")
    if marker.name == "case":
        return [(f"-{named.case.id}", [named]) for named in cases]
    if marker.name == "witness":
        defects = [defect for defect in plan.defects if surface in plan.witness_surfaces(defect)]
        return [(f"-{defect.id}", [defect]) for defect in defects if is_in_profile]
    if marker.name == "control":
        return [("", [])] if cases or is_whole else []
    return [("", [])] if is_whole and _suits(surface, marker, settings.profile) else []


def _suits(surface: Surface, marker: pytest.Mark, profile: str) -> bool:
    """Whether a sweep, a search or a job is for this surface."""
    needs = marker.kwargs.get("needs")
    if needs and not needs(surface):
        return False
    if profile == "quick" and (not marker.kwargs.get("quick") or surface.layer == "dataset"):
        return False
    if marker.name == "job":
        return bool(surface.trainer and set(marker.args) <= set(surface.trainer.jobs))
    if marker.name == "search":
        return is_searched(surface) and marker.kwargs["law"] in surface.laws
    return is_searched(surface) and marker.args[0] not in surface.without_sweeps


def purpose_of(marker: pytest.Mark, function: str, plan: TargetPlan, params: Any) -> Purpose:
    """Say what a test is for, from its marker and its parameters."""
    test = function.removeprefix("test_")
    if marker.name == "control":
        return Purpose("control", test, law="control")
    if marker.name == "witness":
        return Purpose("witness", f"{test} {params['defect'].id}", defect=params["defect"])
    if marker.name == "case":
        named = params["case"]
        defect = next((defect for defect in plan.defects if defect.id == named.handle), None)
        return Purpose("case", f"{test} {named.case.id}", case=named.handle, defect=defect)
    if marker.name == "job":
        return Purpose("generated", test, law="model")
    law, behaviours = marker.kwargs["law"], marker.kwargs.get("behaviours")
    return Purpose("generated", test, law, behaviours=behaviours)
