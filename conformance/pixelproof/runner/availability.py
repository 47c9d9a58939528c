"""Whether a surface runs on the code at hand, and what to say if it does not.

A release is known by its number. A checkout's number says little, so there we try the surface.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress

from pixelproof.api.errors import UsageError
from pixelproof.api.observation import Failure
from pixelproof.api.surface import Surface
from pixelproof.api.versions import is_met
from pixelproof.known.documents import dotted_line
from pixelproof.runner.classified import Absence
from pixelproof.runner.excuses import stand_in_limit
from pixelproof.runner.missing_packages import lacking, missing_module, not_installed
from pixelproof.runner.plan import TargetPlan
from pixelproof.runner.scenario_runner import ScenarioResult
from pixelproof.runner.session import Session

_NOT_OFFERED = "this checkout does not offer it"


def absence_of(session: Session, plan: TargetPlan, surface: Surface) -> Absence | None:
    """Return why the surface is not run, if it is not."""
    if absence := _declared_absence(session, plan, surface):
        return absence
    connection, runner = session.connection(plan), session.runner(plan, surface)
    failure = connection.connect(surface)
    control = None if failure else runner.control()
    if control and (control.images or not (control.unexplained or control.absences)):
        return None
    is_promised = connection.identity().release.surely(surface.versions)
    if surface.holds and not connection.has_feature(surface, surface.versions, surface.holds):
        return Absence("left out", _NOT_OFFERED)
    if control and control.absences:
        return control.absences[0]
    failure = failure or _failure_to_call(control, is_promised=is_promised)
    if failure is None:
        is_maybe_older = surface.trainer and not (is_promised or surface.holds)
        return _cannot_tell(control) if control and is_maybe_older else None
    if limit := stand_in_limit(failure.summary):
        return limit
    if _is_a_move(failure) and (other := _reached_by(session, plan, surface)):
        reason = f"its private helper has moved, and {other} still reaches that code"
        return Absence("left out", reason)
    if runner.base and runner.base.runs(surface.control):
        return None  # its control fails, and is the finding
    if module := missing_module(failure.raised, plan.target.module):
        return lacking(module)
    if not is_promised and _is_outside(failure):
        return Absence("left out", f"{_NOT_OFFERED} ({failure.summary})")
    return _broken(failure)


def _declared_absence(session: Session, plan: TargetPlan, surface: Surface) -> Absence | None:
    if not session.connection(plan).identity().release.possibly(surface.versions):
        where = f"{plan.target.name}{surface.versions}"
        return Absence("other release", f"this surface is in {where} only")
    if surface.platforms and sys.platform not in surface.platforms:
        reason = surface.platform_reason or f"it is on {' and '.join(surface.platforms)} only"
        return Absence("inapplicable", reason)
    if absent := [requirement for requirement in surface.only_beside if not is_met(requirement)]:
        return Absence("inapplicable", f"it runs only beside {' and '.join(absent)}")
    if reason := plan.left_out(surface):
        return Absence("left out", f"left out by {session.settings.known}: {reason}")
    if session.settings.profile == "quick" and not plan.is_in_quick(surface):
        return Absence("left out", "the quick profile has no time for it")
    missing = [need for need in surface.needs if not is_met(need)]
    return not_installed(*missing) if missing else None


def _failure_to_call(control: ScenarioResult | None, *, is_promised: bool) -> Failure | None:
    """Return the control's failure if it never got into the framework. Any other is a finding."""
    failures = control.failures if control else []
    return next(filter(_is_a_move if is_promised else _is_outside, failures), None)


def _is_outside(failure: Failure) -> bool:
    return failure.ending == "raised" and not failure.where


def _is_a_move(failure: Failure) -> bool:
    """Whether our target used a name that is not there. An error in the framework is no move."""
    return failure.wrong_name and not failure.where


def _broken(failure: Failure) -> Absence:
    if _is_a_move(failure):
        return Absence("broken", f"its entry point has moved or gone: {failure.summary}")
    where = f" (in {failure.where})" if failure.where else ""
    slow = " If the machine is only slow, raise --timeout." if failure.ending == "hung" else ""
    return Absence("broken", f"it cannot be set up: {failure.summary}{where}{slow}")


def _cannot_tell(control: ScenarioResult) -> Absence:
    """A job hands its settings to the entry point, so older code fails on them from within."""
    actual = control.unexplained[0].violation.actual
    return Absence("broken", f"a plain job fails, and this code may be too old for it: {actual}")


def _reached_by(session: Session, plan: TargetPlan, surface: Surface) -> str:
    others = (other for other in plan.target.surfaces if other.name in surface.reached_by)
    for other in others:
        with suppress(UsageError):  # its own tests report that
            is_there = not absence_of(session, plan, other)
            if is_there and session.runner(plan, other).control().images:
                return other.name
    return ""


def check_control(surface: Surface, control: ScenarioResult) -> None:
    """Raise if the control shows that the surface is declared wrongly."""
    if control.ok and not control.images:
        raise UsageError(f"the surface {surface.name} compared nothing, even for a plain image")
    if not control.rows:
        reasons = ", ".join(control.not_applicable)
        raise UsageError(f"the surface {surface.name} takes no plain image: {reasons}")


def not_run_error(target: str, surfaces: Sequence[str], reason: str, known: str | None) -> str:
    """Say which surfaces should have run, why they did not, and how to accept that."""
    if known:
        how, lines = f"add this to {known}, below `format = 1`", []
    else:
        how = "put this in a file, and name that with --known"
        lines = ["format = 1", 'extends = "bundled"']
    lines += (dotted_line(("leave_out", target, name), "it cannot run here") for name in surfaces)
    problem = f"{', '.join(surfaces)} did not run: {reason}"
    return "\n    ".join([f"{problem}\nTo go on without that check, {how}:", *lines])
