"""The rows law: each row returns as often as expected, with its own text and all its images."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pixelproof.api.errors import MalformedTensors
from pixelproof.api.kinds import Kind
from pixelproof.api.observation import Failure, Returned
from pixelproof.checks.logs import complaints_about, first_traceback
from pixelproof.checks.truth import Truth
from pixelproof.checks.violation import Violation, of_call, of_row


def crash(failure: Failure, truth: Truth, row: int | None = None, output: str = "") -> Violation:
    """Describe an exception, a hang or a death: of one row, or of the whole call."""
    where = f" (in {failure.where})" if failure.where else ""
    cause = failure.summary.partition(":")[0] + re.sub(r":\d+", "", where)
    kind: Kind = "hang" if failure.ending == "hung" else "crash"
    actual = failure.summary + where
    if failure.raised and MalformedTensors.__name__ in failure.raised[0].types:
        kind, cause, actual = "tensors-malformed", "shapes that do not fit", failure.message
    if row is None and len(truth.rows) == 1:
        [row] = truth.rows
    if row is None:
        violation = of_call(truth, kind, cause=cause, expected="every row", actual=actual)
    else:
        violation = of_row(truth, row, kind, cause=cause, actual=actual)
    output = failure.traceback or output
    return replace(violation, output=output, raised=failure.raised, at_start=failure.at_start)


def with_first_exception(violation: Violation, output: str, batch: int) -> Violation:
    """Put first an exception that a job logged and went on from. Its own end often says little."""
    first = first_traceback(output)
    if first is None or first.summary.rpartition(": ")[2] in violation.actual:
        return violation
    # Only one that can have taken a whole batch counts as the cause of the job's end.
    causes = (first.raised,) if first.times >= batch else ()
    return replace(
        violation,
        cause=f"{first.raised.types[0]} (in {first.where}), then {violation.cause}",
        actual=f"{first.summary} (in {first.where}); then {violation.actual}",
        output=first.traceback,
        raised=(*causes, *violation.raised),
        logged=first.raised,
    )


def check_presence(
    truth: Truth, order: list[int], excused: set[int], output: str
) -> Iterator[Violation]:
    """Check that each row came as often as expected, in the order that the operations give."""
    due, came = Counter(truth.order), Counter(order)
    for number in due - came:
        if number not in excused:
            what = f"the row {came[number]} of {due[number]} times" if came[number] else "no row"
            yield dropped(truth, number, what, output)
    for number in came - due:
        if number in truth.rows:
            actual = f"the row {came[number]} times, not {due[number]}"
            cause = "duplicate" if due[number] else "unanswered turn"
            yield of_row(truth, number, "row-added", cause=cause, actual=actual)
        else:
            expected, actual = f"{len(truth.order)} rows", "a row that was never put in"
            yield of_call(truth, "row-added", cause="unknown row", expected=expected, actual=actual)
    if truth.ordered and due == came and order != truth.order:
        expected, actual = f"rows {truth.order}", f"rows {order}"
        yield of_call(truth, "row-moved", cause="order", expected=expected, actual=actual)


def lost_rows(violations: Iterable[Violation]) -> set[int]:
    rows = (violation.row for violation in violations if violation.kind == "row-dropped")
    return {row for row in rows if row is not None}


def dropped(truth: Truth, number: int, what: str, output: str) -> Violation:
    """Describe a lost row, with whatever the framework said about it."""
    complaints = complaints_about(truth, number, output)
    naming = [complaint for complaint in complaints if complaint.exception]
    if complaints:
        cause = naming[-1].exception if naming else "with a warning"
        said = " | ".join(dict.fromkeys(complaint.line for complaint in complaints))
        actual = f"{what}; the framework said: {said}"
    else:
        cause, actual = "silently", f"{what}, silently"
    expected = "an exception, a flag or a line of output" if truth.rows[number].bad else ""
    violation = of_row(truth, number, "row-dropped", cause=cause, expected=expected, actual=actual)
    first = first_traceback(output) if truth.schedule else None
    raised, traceback = (
        tuple(complaint.raised for complaint in naming),
        first.traceback if first else "",
    )
    has_bad_mate = any(row.bad for at, row in truth.rows.items() if at != number)
    mates = ("beside a bad row",) if has_bad_mate and truth.schedule else ()
    return replace(
        violation, raised=raised, signature=what, other_signatures=mates, output=traceback
    )


def check_contents(
    truth: Truth, number: int, observed: Returned, images_due: int
) -> Iterator[Violation]:
    """Check a row's text, its reward, and the number of its images and clips."""
    row = truth.rows[number]
    if observed.text not in (None, row.text) and not row.overlong:
        expected, actual = f"the text {row.text!r}", f"the text {observed.text!r}"
        yield of_row(
            truth, number, "text-changed", cause="other text", expected=expected, actual=actual
        )
    if None not in (observed.reward, row.reward) and observed.reward != row.reward:
        expected, actual = f"the reward {row.reward}", f"the reward {observed.reward}"
        yield of_row(
            truth, number, "reward-changed", cause="other reward", expected=expected, actual=actual
        )
    if observed.scores and not math.isclose(*observed.scores, rel_tol=1e-3, abs_tol=1e-5):
        expected = f"the score {observed.scores[0]:.4g}, which the row gets alone"
        actual = f"the score {observed.scores[1]:.4g} among its batch mates"
        cause = "other score"
        yield of_row(truth, number, "reward-changed", cause=cause, expected=expected, actual=actual)
    if len(observed.images) != images_due:
        kind: Kind = "pixels-missing" if len(observed.images) < images_due else "image-added"
        cause = "image count" if observed.images else "no image"
        actual = f"the row, kept for training, with {len(observed.images)} images"
        yield of_row(truth, number, kind, cause=cause, actual=actual)
    # A cut may take whole clips along, as it may images.
    if len(observed.clips) > len(row.clips) or (
        len(observed.clips) < len(row.clips) and not row.overlong
    ):
        kind = "pixels-missing" if len(observed.clips) < len(row.clips) else "image-added"
        cause = "clip count" if observed.clips else "no clip"
        actual = f"the row, kept for training, with {len(observed.clips)} clips"
        yield of_row(truth, number, kind, cause=cause, actual=actual)
