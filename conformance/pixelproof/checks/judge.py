"""Apply the laws to one observation. Start here to see what is checked.

The laws that compare two trials are in `agreement.py`.
"""

import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pixelproof.api.kinds import Law
from pixelproof.api.observation import DECOY_ROWS, Observation, Returned
from pixelproof.api.tensors import Tokens
from pixelproof.api.trainer import SHARED_TAG, Visit
from pixelproof.checks.agreement import PassedImage, PassedImages, disagreements
from pixelproof.checks.clips import judge_clips
from pixelproof.checks.diagnosis import damaged_copy, mismatch
from pixelproof.checks.limits import check_overlong, images_after_cut
from pixelproof.checks.logs import is_mentioned, unusual_output
from pixelproof.checks.model import check_advantages, check_pass
from pixelproof.checks.pixels import has_better_rival, is_copy, match
from pixelproof.checks.rollout import check_request
from pixelproof.checks.rows import check_contents, check_presence, crash, dropped, lost_rows
from pixelproof.checks.rows_in_jobs import check_serving, row_of, visits_in
from pixelproof.checks.tokens import check_needs, check_tensors
from pixelproof.checks.truth import TrueClip, TrueImage, Truth, then_resized, with_replies
from pixelproof.checks.violation import Violation, in_row, of_call


@dataclass
class Judgement:
    violations: list[Violation] = field(default_factory=list)
    passed: PassedImages = field(default_factory=dict)
    order: list[int] = field(default_factory=list)  # the ids that came back
    rows: int = 0
    images: int = 0
    checks: Counter[Law] = field(default_factory=Counter)
    tokens: dict[int, Tokens] = field(default_factory=dict)  # by row


def judge(truth: Truth, observation: Observation, *, excuse_bad_rows: bool = True) -> Judgement:
    """Judge a call that returned. A bad or overlong row may be lost, unless an audit asks."""
    if truth.receivers and not truth.schedule:
        return _judge_receivers(truth, observation)
    excused = {number for number, row in truth.rows.items() if row.may_be_lost and excuse_bad_rows}
    order = _ids_of(observation.rows, truth)
    judgement = Judgement(order=order, rows=len(truth.rows))
    judgement.checks["rows"] = len(truth.rows) - len(excused)
    judgement.checks["bad rows"] = sum(1 for row in truth.rows.values() if row.bad)
    judgement.checks["company"] = (
        len(order) if truth.ordered and sorted(order) == sorted(truth.order) else 0
    )
    judgement.checks["limits"] = 0 if truth.limit is None else len(truth.rows)
    if any(number >= DECOY_ROWS for number in order):
        judgement.violations.append(_decoy_data_file(truth))
        return judgement
    may_be_absent = _may_be_absent(truth, excused, set(order), observation)
    output = observation.output
    if truth.schedule:
        visits, output = visits_in(observation.rows, truth), unusual_output(observation)
        judgement.violations += check_serving(truth, truth.schedule, visits, may_be_absent, output)
        judgement.violations += check_advantages(truth, truth.schedule, visits)
    else:
        judgement.violations += check_presence(truth, order, may_be_absent, output)
    if observation.mutation:
        judgement.violations.append(_mutated(truth, None, observation.mutation))
    for number, observed in zip(order, observation.rows, strict=True):
        lost = observed.failure or observed.dropped
        if number not in truth.rows or (lost and number in excused):
            continue
        if observed.visit:
            _judge_visit(truth, number, observed, observed.visit, judgement)
        else:
            _judge_row(truth, number, observed, output, judgement)
    return judgement


def judge_calls(truth: Truth, observations: list[Observation]) -> Judgement:
    """Judge one call, or the same call made twice: each has to be right, and the two alike."""
    first, *repeats = (judge(truth, observation) for observation in observations)
    for again in repeats:
        first.violations += again.violations
        first.violations += disagreements("unrepeatable", first.passed, again.passed)
        if first.order != again.order:
            expected, actual = f"rows {first.order} again", f"rows {again.order}"
            first.violations.append(
                of_call(truth, "unrepeatable", cause="order", expected=expected, actual=actual)
            )
        first.rows += again.rows
        first.images += again.images
        first.checks += again.checks
        first.checks["repeat"] += again.rows
    return first


def left_over_rows(truth: Truth, observation: Observation, explained: set[int]) -> set[int]:
    """Return the missing rows that a job's last short batch explains, beside the `explained` ones.

    If more rows are missing than that batch holds, `judge` cannot tell which, and names them all.
    """
    schedule = truth.schedule
    if not (explained and schedule) or schedule.trainer.runs_ahead:  # it replaces a failed row
        return set()
    visits = visits_in(observation.rows, truth)
    may_be_lost = {number for number, row in truth.rows.items() if row.may_be_lost}
    may_be_absent = _may_be_absent(truth, may_be_lost, {n for n, _ in visits}, observation)
    named = lost_rows(check_serving(truth, schedule, visits, may_be_absent, ""))
    still_named = lost_rows(check_serving(truth, schedule, visits, may_be_absent | explained, ""))
    return named - still_named - explained


def _judge_receivers(truth: Truth, observation: Observation) -> Judgement:
    """Judge what each encoder, engine or reward was given, like the rows of a call of its own."""
    whole = Judgement(rows=len(truth.rows))
    for at, (name, resize) in enumerate(truth.receivers.items()):
        rows = tuple(row for row in observation.rows if row.receiver == name)
        own = judge(then_resized(truth, resize), replace(observation, rows=rows))
        whole.violations += (replace(v, actual=f"{v.actual}, at {name}") for v in own.violations)
        whole.passed |= {(row, (at << 16) + n): passed for (row, n), passed in own.passed.items()}
        whole.order += own.order
        whole.images += own.images
        whole.checks += own.checks
    return whole


def _ids_of(rows: Sequence[Returned], truth: Truth) -> list[int]:
    """Give each row without an id the next expected one.

    If rows are missing, those that may be lost are taken to be the ones that were skipped.
    """
    due, missing, ids = deque(truth.order), len(truth.order) - len(rows), []
    for row in rows:
        is_kept = not (row.failure or row.dropped)
        while missing > 0 and is_kept and due and truth.rows[due[0]].may_be_lost:
            due.popleft()
            missing -= 1
        following = due.popleft() if due else -1
        own = row_of(row, truth) if row.visit else row.id
        ids.append(following if own is None else own)
    return ids


def _may_be_absent(
    truth: Truth, excused: set[int], came: set[int], observation: Observation
) -> set[int]:
    """Return the excused rows, less the corrupt ones that are gone without a word in the log."""
    corrupt = (n for n in excused - came if truth.rows[n].bad and not truth.rows[n].overlong)
    return excused - {n for n in corrupt if not is_mentioned(truth.rows[n], observation)}


def _judge_row(
    truth: Truth, number: int, observed: Returned, output: str, judgement: Judgement
) -> None:
    if observed.mutation:
        judgement.violations.append(_mutated(truth, number, observed.mutation))
    if observed.failure:
        judgement.violations.append(crash(observed.failure, truth, number))
    elif observed.dropped:
        judgement.violations.append(dropped(truth, number, "the row flagged for dropping", output))
    else:
        _judge_kept_row(truth, number, observed, judgement)


def _judge_visit(
    truth: Truth, number: int, observed: Returned, visit: Visit, judgement: Judgement
) -> None:
    """Judge one sample at one stage of a job, like a row that an API returns."""
    place = visit.place
    if observed.receiver:
        truth = then_resized(truth, truth.receivers[observed.receiver])
        place = observed.receiver if visit.stage == "reward" else f"{observed.receiver} for {place}"
    row, earlier = truth.rows[number], len(judgement.violations)
    if visit.sample and row.later_samples:
        row = replace(row, images=row.later_samples[visit.sample - 1])
    if visit.replies is not None:
        row = with_replies(row, visit.replies)
    if not visit.sees_images:
        row = replace(row, images=(), clips=())
        if observed.id == SHARED_TAG:  # its image is there only to say which row it is
            observed = observed._replace(images=())
    elif visit.stage == "reward" and not observed.receiver:  # no processor comes before it
        row = replace(row, images=tuple(replace(image, resize=None) for image in row.images))
    _judge_kept_row(replace(truth, rows={**truth.rows, number: row}), number, observed, judgement)
    waived = truth.schedule.waived if truth.schedule else {}
    judgement.violations += (in_row(truth, number, found) for found in check_pass(visit, waived))
    judgement.checks["model"] += visit.alone is not None and "log-probs" not in waived
    found = judgement.violations[earlier:]
    if any(violation.law == "pixels" for violation in found):  # the server's need not equal those
        found = [violation for violation in found if violation.kind != "rollout-differs"]
    at_place = (replace(violation, actual=f"{violation.actual}, at {place}") for violation in found)
    judgement.violations[earlier:] = at_place


def _judge_kept_row(truth: Truth, number: int, observed: Returned, judgement: Judgement) -> None:
    row, tensors = truth.rows[number], observed.tensors
    images = images_after_cut(row, observed.images) if row.overlong else row.images
    judgement.violations += check_contents(truth, number, observed, len(images))
    found = list(check_overlong(truth, number, observed)) if row.overlong else []
    clips = row.clips[: len(observed.clips)] if row.overlong else row.clips
    if len(observed.images) == len(images) and len(observed.clips) == len(clips):
        _judge_images(truth, number, images, observed, judgement)
        _judge_clips(truth, number, clips, observed, judgement)
        if tensors and not row.overlong:
            found += check_tensors(tensors, row.turns)
            found += check_needs(truth.needs, tensors.tokens, observed.request)
        if tensors and tensors.tokens:
            judgement.tokens[number] = tensors.tokens
            judgement.checks["tokens"] += 1
        if observed.request:
            turns = () if row.overlong else row.turns
            found += check_request(observed.request, turns, observed.images, truth.processor_resize)
            judgement.checks["rollout"] += 1
    judgement.violations += (in_row(truth, number, violation) for violation in found)


def _judge_images(
    truth: Truth,
    number: int,
    images: Sequence[TrueImage],
    observed: Returned,
    judgement: Judgement,
) -> None:
    for position, (image, pixels) in enumerate(zip(images, observed.images, strict=True)):
        judgement.images += 1
        judgement.checks["pixels"] += 1
        found = match(image.readings, pixels, image.resize)
        mates = (image for row in truth.rows.values() for image in row.images)
        if found is None or has_better_rival(image, mates, pixels, found.gap):
            judgement.violations.append(mismatch(truth, number, image, pixels))
            continue
        judgement.passed[number, position] = PassedImage(image, pixels, found.policy)
        copies = observed.tensors.features[position].copies if observed.tensors else ()
        for copy in copies:
            if not is_copy(copy, pixels, image.readings[found.policy]):
                judgement.violations.append(damaged_copy(number, image, pixels, copy))


def _judge_clips(
    truth: Truth,
    number: int,
    clips: Sequence[TrueClip],
    observed: Returned,
    judgement: Judgement,
) -> None:
    """Judge a row's clips. Their frames count as images, after the row's own."""
    judged = judge_clips(truth, number, clips, observed)
    judgement.violations += judged.violations
    judgement.images += len(judged.passed)
    judgement.checks["pixels"] += len(judged.passed)
    if judged.clocks and not (observed.tensors and observed.tensors.tokens):
        judgement.checks["tokens"] += 1  # a row with tokens is counted for those
    for position, passed in enumerate(judged.passed, len(observed.images)):
        if passed:
            judgement.passed[number, position] = passed


def _decoy_data_file(truth: Truth) -> Violation:
    return of_call(
        truth,
        "row-added",
        cause="decoy data file",
        expected="the file's rows",
        actual="the rows of a sibling data file, stored under a misread name",
    )


def _mutated(truth: Truth, number: int | None, mutation: str) -> Violation:
    violation = of_call(
        truth,
        "input-mutated",
        cause="input changed",
        expected="the input as it was",
        actual=mutation,
    )
    traits = violation.traits if number is None else truth.rows[number].traits
    return replace(violation, row=number, traits=traits, signature=re.sub(r"\d+", "", mutation))
