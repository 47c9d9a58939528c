"""Seed a fault in a copy of a framework, and run the suite until it finds something new.

The suite runs as it is, with its judge and its witnesses, and the copy is imported only in its
worker. Only what follows a new violation is left out: shrinking, replaying and saving.
"""

from dataclasses import dataclass

import pytest

from pixelproof.runner.new_findings import NewFindings
from tests.support import edit_copy, run

REFERENCE = ("reference", "")
VERL, LIGHTNING, UNIRL = ("verl", "==0.9.1"), ("agentlightning", "==1.0.2"), ("unirl", "==0.2.0")


@dataclass(frozen=True)
class Fault:
    name: str
    release: tuple[str, str]  # the target, and the versions in which the edit fits
    tests: str  # as after -k: the part of the default run that should see it
    kind: str | None  # of the first new finding; None for what the docs list as not covered
    file: str  # from its package on
    old: str  # the first occurrence is replaced
    new: str
    law: str = ""  # where the kind leaves it open

    def seed(self, folder):
        edit_copy(folder, *self.file.split("/", 1), self.old, self.new)


def run_unshrunk(folder, *arguments, target):
    def as_it_is(new_findings, classified, result, case=""):
        return new_findings._finding(classified, result.scenario)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NewFindings, "shrunk", as_it_is)
        patch.setattr(NewFindings, "of_case", as_it_is)
        return run(folder, *arguments, target=target)


def assert_found(fault, folder):
    fault.seed(folder)
    # The second try of a hang waits for the whole time-out.
    patience = ["--timeout=10"] if "hang" in (fault.kind or "") else []
    ran = run_unshrunk(folder, "-x", "-k", fault.tests, *patience, target=fault.release[0])
    new = ran.findings("new")
    found = {(each["kind"], each["law"] if fault.law else "") for each in new}
    assert ran.code == (1 if fault.kind else 0), ran
    expected = {(kind, fault.law) for kind in (fault.kind or "").split(" or ")}
    assert not fault.kind or expected & found, f"found {found}; {ran}"
    assert not [each for each in new if "pixelproof/processors" in each["output"]], ran


def assert_nothing_new(release, tests, folder):
    """Of a framework's jobs, only the controls run here. Plain `tox` runs the others, unedited."""
    ran = run_unshrunk(folder, "-x", "-k", f"({tests}) and not test_job_", target=release[0])
    assert (ran.code, ran.run["errors"]) == (0, []), ran


def _marks(release):
    return [] if release == REFERENCE else [pytest.mark.on(*release)]


def each_fault(faults):
    return pytest.mark.parametrize(
        "fault", [pytest.param(each, id=each.name, marks=_marks(each.release)) for each in faults]
    )


def each_selection(faults):
    """One run for each release, with all the tests that its faults name."""
    selections = {}
    for fault in faults:
        selections.setdefault(fault.release, {})[f"({fault.tests})"] = None
    return pytest.mark.parametrize(
        ("release", "tests"),
        [
            pytest.param(release, " or ".join(tests), id="".join(release), marks=_marks(release))
            for release, tests in selections.items()
        ],
    )
