"""Whether a known defect covers a violation.

Two things must be true. The violation has the entry's traits and the fields of one of its symptoms.
And the entry's witness, run here and now, fails in the same way: it has the same fingerprint,
such as the line that raised. So a half-right fix shows as new, while a reworded message or a
renamed function changes the witness and the violation alike.
"""

import re
from collections.abc import Callable, Iterable

from pixelproof.api.conditions import meets
from pixelproof.api.kinds import STOPPING
from pixelproof.api.scenario import Scenario
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect, Symptom

Fingerprints = frozenset[str]
ANY_WAY = "any way"  # of a symptom that asks only for the witness to fail
UNEXPLAINED = "unexplained"  # of a row that was dropped with no exception in the output
# No other check is left out after one of these.
_CHECKED_LAST = ("positions-wrong", "timing-wrong", "input-missing", "log-probs-differ")


def fingerprints(defect: Defect, violation: Violation) -> Fingerprints:
    """Return the ways in which the violation shows the entry's symptoms: none if it does not."""
    if not meets(violation.traits, defect.when):
        return frozenset()
    text = f"{violation.cause}; {violation.actual}"
    symptoms = [
        symptom
        for symptom in defect.symptoms
        if _has_fields(violation, symptom) and (not symptom.match or re.search(symptom.match, text))
    ]
    return frozenset(mark for symptom in symptoms for mark in _fingerprints_for(symptom, violation))


def witnessed(defect: Defect, run: Callable[[Scenario], Iterable[Violation]]) -> Fingerprints:
    """Run the entry's witnesses, and return their fingerprints: none if its own does not fail."""

    def shown_by(witness: Scenario) -> Fingerprints:
        return frozenset().union(*(fingerprints(defect, violation) for violation in run(witness)))

    shown = shown_by(defect.witness)
    if not shown:
        return shown
    others = (shown_by(symptom.witness) for symptom in defect.symptoms if symptom.witness)
    return shown.union({ANY_WAY}, *others)


def resembles(defect: Defect, violation: Violation) -> bool:
    """Whether the fields alone fit. This stands in where no witness can be asked."""
    return bool(fingerprints(defect, violation) - {UNEXPLAINED})


def hides(violation: Violation, defect: Defect) -> bool:
    """Whether a violation on a witness may be its defect, or may keep that from showing."""
    if violation.kind in (*defect.kinds, *STOPPING):
        return True
    return violation.kind not in _CHECKED_LAST and not defect.kinds.issubset(STOPPING)


def _has_fields(violation: Violation, symptom: Symptom) -> bool:
    causes = [f"decoy {decoy}" for decoy in symptom.decoys]
    return (
        violation.kind == symptom.kind
        and symptom.cause in ("", violation.cause)
        and (not causes or violation.cause in causes)
    )


def _fingerprints_for(symptom: Symptom, violation: Violation) -> list[str]:
    if not symptom.exception:
        signatures = violation.signature, *violation.other_signatures
        return [f"{violation.kind}: {m}" for m in signatures] if symptom.like_witness else [ANY_WAY]
    if violation.kind == "row-dropped" and not violation.raised:
        return [UNEXPLAINED]
    raised = [raised for raised in violation.raised if symptom.exception in raised.types]
    if symptom.library:
        raised = [error for error in raised if symptom.library in error.packages]
    return [f"{symptom.exception} at {error.site}" for error in raised]
