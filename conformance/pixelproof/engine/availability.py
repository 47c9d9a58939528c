"""Whether a surface runs on the code at hand, and what to say if it does not.

A release is known by its number. A checkout's number says little, so there we try the surface.
"""

import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from pixelproof.catalogue.documents import dotted_line
from pixelproof.engine.connection import SetUpError
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.session import Session
from pixelproof.model.errors import UsageError
from pixelproof.model.observation import Failure
from pixelproof.model.result import install_command
from pixelproof.model.surface import Surface
from pixelproof.model.versions import installed_version


@dataclass(frozen=True)
class Absence:
    """Why a surface is not run."""

    reason: str
    expected: bool = False  # such as on another platform; any other is said beside the verdict
    install: tuple[str, ...] = ()


def absence_of(session: Session, plan: TargetPlan, surface: Surface) -> Absence | None:
    """Return why the surface is not run, if it is not. Raise if it has to be there and is not."""
    connection = session.connection(plan)
    release = connection.identity().release
    if not release.possibly(surface.versions):
        where = f"{plan.target.name}{surface.versions}"
        return Absence(f"this surface is in {where} only", expected=True)
    if surface.platforms and sys.platform not in surface.platforms:
        return Absence(f"this surface is on {' and '.join(surface.platforms)} only", expected=True)
    if surface.engine and not installed_version(surface.engine):
        reason = f"{surface.engine} is not installed, and this surface uses its own image loader"
        return Absence(reason, expected=True)
    if reason := plan.left_out(surface):
        return Absence(f"left out by {session.settings.known}: {reason}")
    is_required = release.surely(surface.versions)
    try:
        if missing := connection.connect(surface):
            return _lacking(missing)
    except SetUpError as error:
        if limit := _stand_in_limit([error.failure]):
            return limit
        is_missing = _is_a_move(error.failure) if is_required else error.failure.ending == "raised"
        if not is_missing:
            raise UsageError(f"{error}\n{_how_to_go_on(session, plan, surface)}") from None
        problem = error.failure.summary
    else:
        control = session.runner(plan, surface).control()
        if control.missing_packages:
            return _lacking(control.missing_packages)
        if limit := _stand_in_limit(control.failures):
            return limit
        # A job hands its settings to the entry point, so older code fails on them from within.
        is_seen = not surface.trainer and (
            not surface.holds or connection.has_feature(surface, surface.versions, surface.holds)
        )
        problem = _failure_in(control, is_required=is_required, is_seen=is_seen)
    if not problem:
        return None
    if not is_required:
        return Absence(f"this checkout does not offer it ({problem})")
    if other := _reached_by(session, plan, surface):
        return Absence(f"its private helper has moved, and {other} still reaches that code")
    raise UsageError(
        f"the surface {surface.name} ({surface.api}) has moved or gone: {problem}\n"
        + _how_to_go_on(session, plan, surface)
    )


def check_control(surface: Surface, control: ScenarioResult) -> None:
    """Raise if the control shows that the surface is declared wrongly."""
    if control.ok and not control.images:
        raise UsageError(f"the surface {surface.name} compared nothing, even for a plain image")
    if not control.rows:
        reasons = ", ".join(control.not_applicable)
        raise UsageError(f"the surface {surface.name} takes no plain image: {reasons}")


def _lacking(packages: Collection[str]) -> Absence:
    return Absence(f"not run: {install_command(packages)}", install=tuple(packages))


def _stand_in_limit(failures: Iterable[Failure]) -> Absence | None:
    """Return why a stand-in cannot work here, if one cannot. That is no fault of the framework."""
    ours = (each for each in failures if each.raised and "StandInError" in each.raised[0].types)
    return next((Absence(f"not run: {each.message}") for each in ours), None)


def _is_a_move(failure: Failure) -> bool:
    """Whether our target used a name that is not there. An error in the framework is no move."""
    return failure.wrong_name and not failure.where


def _failure_in(control: ScenarioResult, *, is_required: bool, is_seen: bool) -> str:
    """Return what went wrong with the control, if that shows the surface to be missing.

    A failure inside the framework is a finding, unless the surface's feature check says no.
    """
    if control.images or not control.new:
        return ""
    if is_required:
        is_missing = any(map(_is_a_move, control.failures))
    else:
        is_outside = any(each.ending == "raised" and not each.where for each in control.failures)
        is_missing = is_outside or not is_seen
    return control.new[0].violation.actual if is_missing else ""


def _reached_by(session: Session, plan: TargetPlan, surface: Surface) -> str:
    others = (each for each in plan.target.surfaces if each.name in surface.reached_by)
    for other in others:
        with suppress(UsageError):  # its own tests report that
            if (
                not absence_of(session, plan, other)
                and session.runner(plan, other).control().images
            ):
                return other.name
    return ""


def _how_to_go_on(session: Session, plan: TargetPlan, surface: Surface) -> str:
    keys = "leave_out", plan.target.name, surface.name
    line = dotted_line(keys, "pixelproof cannot call it")
    if known := session.settings.known:
        return f"To go on without it, add this line to {known}, below `format = 1`:\n    {line}"
    return (
        "To go on without it, put these lines in a file, and name that with --known:\n"
        f'    format = 1\n    extends = "bundled"\n    {line}'
    )
