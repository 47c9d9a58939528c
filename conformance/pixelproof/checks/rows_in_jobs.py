"""The rows law in a training job: each row reaches each stage as often as the settings say."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, inf

from pixelproof.api.job import answer_of
from pixelproof.api.observation import Returned
from pixelproof.api.trainer import SHARED_TAG, STAGE_NAMES, Stage, Trainer, Visit, row_tagged_in
from pixelproof.checks.pixels import colour_gap, match
from pixelproof.checks.rows import dropped
from pixelproof.checks.truth import Schedule, Truth, mean_colour, then_resized
from pixelproof.checks.violation import Violation, of_row

Visits = Sequence[tuple[int, Visit]]  # with the id of each one's row


def row_of(seen: Returned, truth: Truth) -> int | None:
    """Return the id of a visit's row. Among rows that share their tag, the image decides."""
    if seen.id != SHARED_TAG:
        return seen.id
    if seen.receiver:
        truth = then_resized(truth, truth.receivers[seen.receiver])
    rows = truth.rows.items()
    sharing = [n for n, row in rows if row.images and row_tagged_in(row.text) == SHARED_TAG]

    def gap(number: int) -> tuple[float, float]:
        """An image that was harmed matches no row, and its colour still says whose it is."""
        image, pixels = truth.rows[number].images[0], seen.images[0]
        found = match(image.readings, pixels, image.resize)
        return found.gap if found else inf, colour_gap(image, mean_colour(pixels))

    if seen.images and seen.images[0].size:
        sharing.sort(key=gap)
    return next(iter(sharing), seen.id)


def visits_in(rows: Sequence[Returned], truth: Truth) -> Visits:
    found = ((row_of(row, truth), row.visit) for row in rows if not row.receiver)
    return [(n, visit) for n, visit in found if visit and n is not None and n in truth.rows]


def check_serving(
    truth: Truth, schedule: Schedule, visits: Visits, excused: set[int], output: str
) -> Iterator[Violation]:
    """Check how often each row is served, and that each answer stays with its row."""
    if schedule.trainer.splits_samples:  # its ranks make one pass together
        visits = [(n, visit) for n, visit in visits if visit.stage != "forward" or not visit.rank]
    if "counts" not in schedule.waived:
        check_training = _check_trained if schedule.trainer.runs_ahead else _check_stages
        yield from check_training(truth, schedule, visits, excused, output)
        yield from _check_stages(truth, schedule, visits, excused, output, validation=True)
        yield from _check_earlier_turns(truth, schedule, visits, excused, output)
    for n in {n for n, visit in visits if visit.stage == "update" and truth.rows[n].validation}:
        actual = "the validation row in an update"
        yield of_row(truth, n, "row-added", cause="trained on validation", actual=actual)
    yield from _check_answers(truth, schedule, visits)


def _last_turns(visits: Visits) -> Visits:
    return [(n, visit) for n, visit in visits if visit.replies is None]


def _check_stages(
    truth: Truth,
    schedule: Schedule,
    visits: Visits,
    excused: set[int],
    output: str,
    *,
    validation: bool = False,
) -> Iterator[Violation]:
    """Check each stage against the one before it, so that one loss is one violation."""
    job, trainer = schedule
    stages = trainer.validation if validation else trainer.training
    rows = {n for n, row in truth.rows.items() if row.validation == validation}
    samples = job.validation_samples if validation else job.samples * job.epochs
    due = Counter(dict.fromkeys(rows, samples))
    begun, visits = {n for n, _ in visits}, _last_turns(visits)
    for stage in stages:
        came = Counter(n for n, visit in visits if n in rows and visit.stage == stage)
        if stage == "update":
            due = Counter({n: count * job.passes for n, count in due.items()})
        lost = Counter({n: count for n, count in (due - came).items() if n not in excused})
        unseen = Counter({n: count for n, count in lost.items() if n not in begun})
        for left_out in () if validation else (lost, unseen):
            if _is_left_out_by_design(truth, schedule, stage, left_out):
                lost = lost - left_out
        yield from (dropped(truth, n, _times(n, came, due, stage), output) for n in lost)
        padding = _padding(schedule, len(rows)) if validation and stage == stages[0] else 0
        if (came - due).total() > padding:
            for n in came - due:
                actual = _times(n, came, due, stage)
                yield of_row(truth, n, "row-added", cause="duplicate", actual=actual)
        due = came


def _check_trained(
    truth: Truth, schedule: Schedule, visits: Visits, excused: set[int], output: str
) -> Iterator[Violation]:
    """Check the updates of a trainer that runs ahead, so that rollouts go on as it ends.

    It takes all its steps, and a row's samples together. One batch of rows may be overtaken by
    others, which then come from the epoch after the last.
    """
    (job, trainer), visits = schedule, _last_turns(visits)
    rows = [n for n, row in truth.rows.items() if not row.validation]
    valid = [n for n in rows if n not in excused]
    steps, left_over = divmod(_rows_in_batches(truth, trainer), job.batch)
    group = job.samples * job.passes
    due = Counter(dict.fromkeys(valid, group * job.epochs))
    came = Counter(n for n, visit in visits if n in due and visit.stage == "update")
    # Another row takes the place of each one that fails, and may be overtaken in its turn.
    failing = (len(rows) - len(valid)) * (job.epochs + 1)
    most_lost = group * ceil((left_over * job.epochs + job.batch) / len(rows))
    most_added = group * ceil((job.batch + failing) / max(len(valid), 1))
    lacks_steps = came.total() < group * job.batch * (steps * job.epochs - failing)
    for n in valid:
        actual, lost = _times(n, came, due, "update"), due[n] - came[n]
        if came[n] % group or lost > most_lost or (lost > 0 and lacks_steps):
            yield dropped(truth, n, actual, output)
        elif -lost > most_added:
            yield of_row(truth, n, "row-added", cause="duplicate", actual=actual)
    seen = {(n, visit.answer, visit.stage) for n, visit in visits}
    for n, answer, _ in sorted(visit for visit in seen if visit[2] == "update"):
        for stage in (stage for stage in trainer.training if (n, answer, stage) not in seen):
            yield dropped(truth, n, f"the answer {answer!r} never at {STAGE_NAMES[stage]}", output)


def _check_earlier_turns(
    truth: Truth, schedule: Schedule, visits: Visits, excused: set[int], output: str
) -> Iterator[Violation]:
    """Where each turn is a sample, check that those before the last are trained on too."""
    if not schedule.trainer.trains_each_turn:
        return
    turns = [(n, visit.stage) for n, visit in visits if visit.replies is not None]
    asked = [n for n, stage in turns if stage == "server" and not truth.rows[n].validation]
    due = Counter(asked * schedule.training.passes)
    came = Counter(n for n, stage in turns if stage == "update")
    lost = Counter({n: count for n, count in (due - came).items() if n not in excused})
    if not _is_left_out_by_design(truth, schedule, "update", lost):
        for n in lost:
            yield dropped(truth, n, f"in earlier turns, {_times(n, came, due, 'update')}", output)


def _rows_in_batches(truth: Truth, trainer: Trainer) -> int:
    rows = (row for row in truth.rows.values() if not row.validation)
    return sum(not (row.overlong and trainer.filters) for row in rows)


def _times(row: int, came: Counter[int], due: Counter[int], stage: Stage) -> str:
    return f"the row at {STAGE_NAMES[stage]} {came[row]} times, not {due[row]}"


def _is_left_out_by_design(
    truth: Truth, schedule: Schedule, stage: Stage, lost: Counter[int]
) -> bool:
    """Whether a last short batch, or a last short mini-batch, explains the lost samples."""
    job, trainer = schedule
    rows = [row for row in truth.rows.values() if not row.validation]
    steps, left_over = divmod(_rows_in_batches(truth, trainer), job.batch)
    if trainer.is_asynchronous:  # it rolls out every row, and makes batches across the epochs
        group = job.samples * job.passes
        short = (job.batch - 1) if any(row.may_be_lost for row in rows) else len(rows) * job.epochs
        whole_rows = all(count % group == 0 for count in lost.values())
        return stage == "update" and whole_rows and lost.total() <= short % job.batch * group
    if stage == trainer.training[0]:
        whole_rows = all(count % job.samples == 0 for count in lost.values())
        return whole_rows and lost.total() <= left_over * job.samples * job.epochs
    if stage == "update" and trainer.drops_short_mini_batch:
        # Each row that is rightly lost, or has further turns, may leave a mini-batch short.
        odd = sum(row.may_be_lost or row.turns[-1].role == "tool" for row in rows)
        short = steps * (job.batch % job.mini_batch) + odd * (job.mini_batch - 1)
        return lost.total() <= short * job.samples * job.epochs * job.passes
    return False


def _padding(schedule: Schedule, rows: int) -> int:
    """Return the most validation samples that may be repeats."""
    job, trainer = schedule
    each_batch = max(job.ranks, job.workers) - 1 if trainer.pads_validation else 0
    return each_batch * job.validation_samples * ceil(rows / job.validation_batch)


def _check_answers(truth: Truth, schedule: Schedule, visits: Visits) -> Iterator[Violation]:
    """Check that each answer stays with its row, and that no sample takes the place of another."""
    job, trainer = schedule
    answered = [(n, visit) for n, visit in visits if visit.answer and not truth.rows[n].overlong]
    if "server" in trainer.training:
        source = "server" if any(visit.stage == "server" for _, visit in answered) else "reward"
        given = Counter((n, visit.answer) for n, visit in answered if visit.stage == source)
    else:  # the answers are in the data file
        given = Counter({(n, answer_of(n)): job.epochs for n in truth.rows})
    came = Counter((n, visit.answer, visit.stage) for n, visit in answered)
    for (n, answer, stage), count in came.items():
        most = {"reward": 1, "update": job.passes}.get(stage, count) * given[n, answer]
        actual = f"the answer {answer!r} at {STAGE_NAMES[stage]}"
        if not given[n, answer]:
            cause, expected = "another row's answer", "an answer to this row"
            yield of_row(truth, n, "text-changed", cause=cause, expected=expected, actual=actual)
        elif count > most:
            actual += f" {count} times, not {most}"
            yield of_row(truth, n, "row-added", cause="duplicate", actual=actual)


def with_awaited_row(
    hang: Violation, truth: Truth, schedule: Schedule, visits: Visits
) -> Violation:
    """Name the row that an idle trainer waits for: the one that lags behind those under way."""
    job, trainer = schedule
    came = Counter((n, visit.stage) for n, visit in visits if visit.replies is None)
    has_begun = {truth.rows[n].validation for n, _ in visits}
    lagging: dict[int, tuple[int, Stage]] = {}  # by row: the first stage that is short of it
    for n, row in truth.rows.items():
        stages = trainer.validation if row.validation else trainer.training
        due = job.validation_samples if row.validation else job.samples
        short = ((at, stage) for at, stage in enumerate(stages) if came[n, stage] < due)
        if (first := next(short, None)) and (row.validation in has_begun or not row.validation):
            lagging[n] = first
    if not lagging:
        return hang
    # A row that no stage has seen may belong to a later batch, unless this one lacks rows.
    seen = {n for n, _ in visits if not truth.rows[n].validation}
    under_way = {n for n in lagging if came[n, "server"] or truth.rows[n].validation}
    suspects = under_way if under_way and len(seen) % job.batch == 0 else set(lagging)
    earliest = min(lagging[n] for n in suspects)
    rows = sorted(n for n in suspects if lagging[n] == earliest)
    names = f"row {rows[0]} has" if len(rows) == 1 else f"rows {', '.join(map(str, rows))} have"
    actual = f"{hang.actual}; {names} not reached {STAGE_NAMES[earliest[1]]}"
    named = of_row(truth, rows[0], "hang", cause=hang.cause, actual=actual)
    return replace(named, output=hang.output, traits=hang.traits)
