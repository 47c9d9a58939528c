"""Tell a setting that cannot be run from a fault in the code behind it."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pixelproof.api.errors import CANNOT_RUN, NO_SUCH_SETTING
from pixelproof.api.overrides import values_of
from pixelproof.api.scenario import CONTROL, Scenario
from pixelproof.api.scenario_parts import with_overrides
from pixelproof.checks.violation import Violation
from pixelproof.runner.classified import Absence

_UNKNOWN = re.compile(rf"{NO_SUCH_SETTING}([^\s:;]+)")
_REFUSED = re.compile(rf"{CANNOT_RUN}.*")
_NEEDS_GPU = re.compile("with CUDA enabled|No CUDA GPUs|no NVIDIA driver|0 active drivers")


def why_not_run(
    violation: Violation,
    job: Scenario,
    overrides: Sequence[str],
    starts: Callable[[Scenario], bool],
) -> Absence | None:
    """Say why a job's failure is due to its settings. `overrides` are those of --set."""
    if refused := _REFUSED.search(violation.actual):
        return Absence("broken", refused[0])
    unknown = _UNKNOWN.search(violation.actual)
    if unknown and unknown[1] in values_of(overrides):  # it may be for another trainer
        return Absence("inapplicable", unknown[0])
    if not overrides:
        return Absence("broken", unknown[0]) if unknown else None
    given = " ".join(overrides)
    if _NEEDS_GPU.search(violation.actual):
        return Absence("broken", f"{CANNOT_RUN}{given}: it needs a GPU ({violation.actual})")
    if not violation.at_start or starts(with_overrides(_with_plain_rows(job), overrides)):
        return None
    if not starts(job):
        return None
    if own := " ".join(job.training.overrides):
        return Absence("other settings", f"with {given}, a job with {own} does not start")
    return Absence("broken", f"with {given}, a job does not start: {violation.actual}")


def _with_plain_rows(job: Scenario) -> Scenario:
    rows = (replace(CONTROL.rows[0], validation=row.validation) for row in job.rows)
    return Scenario(tuple(rows), training=job.training)
