"""All that can excuse a violation in a run. Nothing outside this file decides that.

The first entry of `EXCUSES` that applies counts. A violation that none excuses is new.
"""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from pixelproof.api.conditions import meets
from pixelproof.api.errors import OUR_LIMIT
from pixelproof.api.kinds import LAW_BY_KIND, STOPPING
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Limit
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect
from pixelproof.known.matching import ANY_WAY, Fingerprints, fingerprints, resembles
from pixelproof.known.triggers import one_trigger_each, removals_for
from pixelproof.runner.base_runner import BaseRunner
from pixelproof.runner.classified import Absence, ClassifiedViolation
from pixelproof.runner.missing_packages import lacking, module_behind
from pixelproof.runner.refused_settings import why_not_run

ONLY_ONCE = Limit(
    "",
    "it happened once, and not again in a new worker; the machine may be busy",
    advisory=True,
    kinds=("hang", "crash"),
)
_LEFT_OVER = Limit(
    "",
    "the job leaves out its last short batch, and this row is probably in it",
    advisory=True,
    kinds=("row-dropped",),
)
_STAND_IN_ERROR = re.compile(rf"{OUR_LIMIT}(.*?)(?: \(in \S+ \S+\)|; then | \| |$)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What an excuse may ask. One that needs something which is None here is off."""

    scenario: Scenario
    framework: str = ""  # its package
    defects: Sequence[Defect] = ()
    limits: Sequence[Limit] = ()
    usual_output: str = ""  # what the surface prints when all goes well
    passed_second_try: bool = False
    witness_marks: Callable[[Defect], Fingerprints] | None = None
    run_simpler: Callable[[Scenario], list[ClassifiedViolation]] | None = None
    base: BaseRunner | None = None
    overrides: Sequence[str] = ()  # of --set
    starts: Callable[[Scenario], bool] | None = None


def _happened_once(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A hang or a death that a second try does not show."""
    if context.passed_second_try and ONLY_ONCE.excuses(violation.kind):
        return ClassifiedViolation(violation, "advisory", limit=ONLY_ONCE)
    return None


def _refused_on_purpose(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """The very exception with which a surface says that it refuses this input."""
    if violation.kind in ("crash", "refused"):
        for limit in _limits_on(violation, context):
            if limit.refusal and re.match(limit.refusal, violation.actual):
                return ClassifiedViolation(
                    replace(violation, kind="refused"), "advisory", limit=limit
                )
    return None


def _package_missing(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A crash or a lost row for lack of a package, unless the base does without it. Exit 2."""
    module = module_behind(violation, context.framework, context.usual_output)
    if not module or (context.base and context.base.runs(context.scenario)):
        return None
    return ClassifiedViolation(violation, "advisory", absence=lacking(module))


def _setting_cannot_run(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """The end of a job whose override we refuse, or which --set keeps from starting. Exit 2."""
    if not context.starts or violation.kind not in ("crash", "hang"):
        return None
    absence = why_not_run(violation, context.scenario, context.overrides, context.starts)
    return ClassifiedViolation(violation, "advisory", absence=absence) if absence else None


def _known_defect(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A symptom of an entry, on its inputs, while its witness fails in the same way."""
    for defect in context.defects:
        if context.witness_marks is None:  # this is the witness, or an audit
            is_covered = resembles(defect, violation)
        else:
            marks = fingerprints(defect, violation)
            is_covered = bool(marks and marks & context.witness_marks(defect))
        if is_covered:
            return _explained_by(defect, violation)
    return None


def _stand_in_limit(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A crash, a hang or a lost row, after a call that one of our stand-ins lacks. Exit 2."""
    absence = stand_in_limit(violation.actual) if violation.kind in STOPPING else None
    return ClassifiedViolation(violation, "advisory", absence=absence) if absence else None


def _unclaimed_input(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """One of the kinds that an advisory limit states, on its inputs."""
    for limit in _limits_on(violation, context):
        if limit.excuses(violation.kind):
            return ClassifiedViolation(violation, "advisory", limit=limit)
    return None


def _known_defects_together(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A kind that one known defect has, in another form since a second one acts on the same row.

    With each trigger alone, and with none, the row must show nothing new.
    """
    marks, run = context.witness_marks, context.run_simpler
    if not (marks and run):
        return None
    triggers = ((d, removal) for d in context.defects for removal in removals_for(d, violation))
    removals = [removal for defect, removal in triggers if marks(defect)]
    acting: dict[str, ClassifiedViolation] = {}
    for simpler in one_trigger_each(context.scenario, removals):
        for shown in run(simpler):
            if violation.row is None or shown.violation.row in (None, violation.row):
                if shown.status == "new":
                    return None
                if shown.defect and _can_lead_to(shown.violation, violation):
                    acting[shown.defect.id] = shown
    # A corrupt file raises before most defects can show, so it counts as the second.
    if len(acting) + violation.bad_row < 2:
        return None
    kinds = {shown.violation.kind for shown in acting.values()}
    kind = "wrong-image" if _is_a_resized_decoy(violation, kinds) else violation.kind
    for shown in acting.values():
        if shown.defect and kind in shown.defect.kinds:
            return replace(shown, violation=violation)
    return None


def _known_after_known(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """A known crash on uneven mini-batches, after a known defect has failed one of the rows.

    Without that row the batch is uneven. Both exceptions must be those of the witnesses.
    """
    marks = context.witness_marks
    if not (marks and violation.logged):
        return None
    lost_row = replace(violation, kind="row-dropped", raised=(violation.logged,))
    first = next((d for d in context.defects if _raises_as_witness(d, lost_row, marks)), None)
    uneven = tuple(traits | {"uneven-mini-batches"} for traits in violation.traits)
    end = replace(violation, traits=uneven)
    if first and any(_raises_as_witness(d, end, marks) for d in context.defects if d is not first):
        return _explained_by(first, violation)
    return None


def _left_over(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """The rows of a last short batch, which a count could not tell from other lost rows."""
    if violation.left_over:
        return ClassifiedViolation(violation, "advisory", limit=_LEFT_OVER)
    return None


def _base_has_it_too(violation: Violation, context: Context) -> ClassifiedViolation | None:
    """The same failure on the same input, on a base that ran its own code and libraries."""
    base = context.base
    if base and base.fails_alike(context.scenario, violation) and not base.why_not_its_own():
        return ClassifiedViolation(violation, "inherited")
    return None


EXCUSES = (
    _happened_once,
    _refused_on_purpose,
    _package_missing,
    _setting_cannot_run,
    _known_defect,
    _stand_in_limit,
    _unclaimed_input,
    _known_defects_together,
    _known_after_known,
    _left_over,
    _base_has_it_too,
)


def classify(violation: Violation, context: Context) -> ClassifiedViolation:
    for excuse in EXCUSES:
        if excused := excuse(violation, context):
            return excused
    doubt = context.base.doubt_about(context.scenario, violation) if context.base else ""
    return ClassifiedViolation(violation, "new", doubt=doubt)


def stand_in_limit(said: str) -> Absence | None:
    """Recognise, in the words of a failure, a call that a stand-in lacks."""
    found = _STAND_IN_ERROR.search(said)
    if not found:
        return None
    return Absence("broken", f"{OUR_LIMIT}{found[1]}. The limit is ours, and not your code's")


def _limits_on(violation: Violation, context: Context) -> list[Limit]:
    return [limit for limit in context.limits if meets(violation.traits, limit.when)]


def _explained_by(defect: Defect, violation: Violation) -> ClassifiedViolation:
    return ClassifiedViolation(violation, "advisory" if defect.intended else "known", defect=defect)


def _raises_as_witness(
    defect: Defect, violation: Violation, marks: Callable[[Defect], Fingerprints]
) -> bool:
    shown = fingerprints(defect, violation) - {ANY_WAY}
    return bool(shown and shown & marks(defect))


def _is_a_resized_decoy(violation: Violation, kinds_alone: Set[str]) -> bool:
    """Another file's pixels, at another size, are recognised as neither."""
    if violation.cause == "clip from a bad file":
        return "wrong-image" in kinds_alone
    return violation.kind == "pixels-changed" and {"wrong-image", "resized"} <= kinds_alone


def _can_lead_to(cause: Violation, effect: Violation) -> bool:
    """Wrong pixels can upset the tokens, and wrong tokens change no pixel."""
    return LAW_BY_KIND[cause.kind] != "tokens" or LAW_BY_KIND[effect.kind] == "tokens"
