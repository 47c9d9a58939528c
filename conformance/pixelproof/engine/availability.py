"""Whether a surface runs on the code at hand, and what to say if it does not.

A release is known by its number. A checkout's number says little, so there we try the surface.
"""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass

from pixelproof.catalogue.documents import dotted_line
from pixelproof.engine.connection import SetUpError
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.engine.session import Session
from pixelproof.model.errors import UsageError
from pixelproof.model.result import install_command
from pixelproof.model.surface import Surface

# How Python says that a name or a parameter is not where the caller expects it.
_MOVED = re.compile(
    "ImportError|ModuleNotFoundError|AttributeError: (?!'NoneType')"
    "|TypeError: .*(keyword(-only)?|positional) argument"
)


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
    if reason := plan.left_out(surface):
        return Absence(f"left out by {session.settings.known}: {reason}")
    is_due = release.surely(surface.versions)
    try:
        if missing := connection.connect(surface):
            return Absence(f"not run: {install_command(missing)}", install=tuple(missing))
    except SetUpError as error:
        is_missing = _is_a_move(error, plan) if is_due else error.failure.ending == "raised"
        if not is_missing:
            raise UsageError(f"{error}\n{_how_to_go_on(session, plan, surface)}") from None
        problem = error.failure.summary
    else:
        control = session.runner(plan, surface).control()
        is_seen = not surface.holds or connection.holds(surface, surface.versions, surface.holds)
        problem = _failure_in(control, is_due=is_due, is_seen=is_seen)
    if not problem:
        return None
    if not is_due:
        return Absence(f"this checkout does not offer it ({problem})")
    if other := _reached_by(session, plan, surface):
        return Absence(f"its private helper has moved, and {other} still reaches that code")
    raise UsageError(
        f"the surface {surface.name} ({surface.api}) has moved or gone: {problem}\n"
        + _how_to_go_on(session, plan, surface)
    )


def _is_a_move(error: SetUpError, plan: TargetPlan) -> bool:
    """Whether the target asked for a name that is not there. An import that breaks is no move."""
    summary, package = error.failure.summary, plan.target.module.partition(".")[0]
    is_foreign = summary.startswith("ModuleNotFoundError") and f"'{package}" not in summary
    return bool(_MOVED.match(summary)) and not (error.failure.where or is_foreign)


def _failure_in(control: ScenarioResult, *, is_due: bool, is_seen: bool) -> str:
    """Return what went wrong with the control, if that shows the surface to be missing.

    A failure inside the framework is a finding, unless a look at the source found no such feature.
    """
    failures = [each.violation for each in control.classified if each.status == "new"]
    for failure in [] if control.images else failures:
        is_outside = failure.kind == "crash" and " (in " not in failure.cause
        if is_due:
            is_missing = is_outside and bool(_MOVED.match(failure.actual))
        else:
            lacks_a_package = failure.cause.startswith("ModuleNotFoundError")
            is_missing = is_outside or lacks_a_package or not is_seen
        if is_missing:
            return failure.actual
    return ""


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
