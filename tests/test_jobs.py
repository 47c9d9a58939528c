"""Training jobs: what is generated, and how made-up visits are judged. No framework runs here."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from pixelproof import Training
from pixelproof.api.observation import Returned
from pixelproof.api.tensors import Turn
from pixelproof.api.trainer import SHARED_TAG, Trainer, Visit, tag_of
from pixelproof.checks.model import check_advantages, check_pass
from pixelproof.checks.rows_in_jobs import check_serving, row_of, with_awaited_row
from pixelproof.checks.truth import Schedule, TrueImage, TrueRow, Truth
from pixelproof.checks.violation import of_row
from pixelproof.frameworks import load_target
from pixelproof.strategies.draw import examples
from pixelproof.strategies.training_jobs import STANDARD_JOBS, jobs, standard_job
from pixelproof.worker.network import check_host
from tests.support import execute, run, write

TRAINERS = {
    f"{name}-{surface.name}": surface
    for name in ("verl", "agentlightning", "unirl")
    for surface in load_target(name).surfaces
    if surface.trainer
}
RL = Trainer(
    settings=Training.__struct_fields__,
    training=("server", "reward", "update"),
    validation=("server", "reward"),
    jobs=(),
)
# Rows 0 to 4 are for training, and 5 and 6 for validation.
QUESTION = (Turn("user", "Text."),)
ROWS = {n: TrueRow("Text.", (), (frozenset(),), QUESTION, validation=n > 4) for n in range(7)}
TRUTH = Truth(ROWS, list(ROWS))
JOB = Training(batch=2, mini_batch=2, validation_batch=2, ranks=2)


def visits_of(row, stages, samples):
    return [(row, Visit(stage, f"{row}.{n}")) for stage in stages for n in range(samples)]


def served(rows=(0, 1, 2, 3), validation=(5, 6)):
    return [
        *(visit for row in rows for visit in visits_of(row, RL.training, 2)),
        *(visit for row in validation for visit in visits_of(row, RL.validation, 1)),
    ]


def without(visits, answer, *stages):
    return [(n, each) for n, each in visits if each.answer != answer or each.stage not in stages]


def found(visits, job=JOB, trainer=RL):
    violations = check_serving(TRUTH, Schedule(job, trainer), visits, set(), "")
    return {(each.kind, each.row) for each in violations}


@pytest.mark.parametrize("rows", [(0, 1, 2, 3), (4, 0, 3, 1)])
def test_any_row_may_be_in_the_last_short_batch(rows):
    assert not found(served(rows))


@pytest.mark.parametrize(
    ("visits", "expected"),
    [
        (served(rows=(0, 1, 2)), {("row-dropped", 3), ("row-dropped", 4)}),
        # Row 3 fails after its first turn, so row 4 is the one of the short batch.
        ([*served(rows=(0, 1, 2)), (3, Visit("server", replies=0))], {("row-dropped", 3)}),
        (served(validation=(5,)), {("row-dropped", 6)}),
        (without(served(), "1.0", "update"), {("row-dropped", 1)}),
        (without(served(), "1.0", "reward", "update"), {("row-dropped", 1)}),
        (served(rows=(0, 1, 2, 3, 3)), {("row-added", 3)}),
        (served(validation=(5, 6, 6)), {("row-added", 6)}),
        ([*served(), (5, Visit("update", "5.0"))], {("row-added", 5)}),
        ([*without(served(), "1.0", "update"), (1, Visit("update", "1.1"))], {("row-added", 1)}),
        ([*without(served(), "1.0", "update"), (1, Visit("update", "2.0"))], {("text-changed", 1)}),
    ],
)
def test_a_sample_that_is_lost_repeated_or_exchanged_is_named(visits, expected):
    assert found(visits) == expected


def test_only_a_trainer_that_says_so_may_pad_its_validation():
    padding = replace(RL, pads_validation=True)
    assert not found(served(validation=(5, 6, 6)), trainer=padding)
    assert found(served(validation=(5, 6, 6, 6)), trainer=padding) == {("row-added", 6)}


def test_only_a_trainer_that_says_so_may_drop_a_short_mini_batch():
    job, dropping = changed(JOB, batch=5), replace(RL, drops_short_mini_batch=True)
    short = without(without(served(range(5)), "1.0", "update"), "3.1", "update")
    assert found(short, job) == {("row-dropped", 1), ("row-dropped", 3)}
    assert not found(short, job, dropping)
    assert found(without(short, "2.0", "update"), job, dropping)


def test_each_pass_is_due_to_train_on_each_sample():
    again = [(n, visit) for n, visit in served() if visit.stage == "update"]
    assert not found([*served(), *again], changed(JOB, passes=2))
    assert found([*served(), *again[1:]], changed(JOB, passes=2)) == {("row-dropped", 0)}


def test_each_validation_row_is_due_its_samples():
    job = changed(JOB, validation_samples=2)
    twice = [*served(validation=(5,)), *visits_of(6, RL.validation, 2)]
    assert found(twice, job) == {("row-dropped", 5)}


def test_a_trainer_that_runs_ahead_may_leave_rollouts_over_but_takes_all_its_steps():
    ahead = replace(RL, is_asynchronous=True, runs_ahead=True)
    left_over = visits_of(4, ("server",), 2)
    assert not found([*served(), *left_over], trainer=ahead)
    assert found([*served(rows=(0, 1, 2)), *left_over], trainer=ahead)
    assert found(without(served(), "1.0", "update"), trainer=ahead) >= {("row-dropped", 1)}
    assert found(without(served(), "1.0", "reward"), trainer=ahead) == {("row-dropped", 1)}


def test_a_fully_asynchronous_trainer_rolls_out_every_row():
    trainer = replace(RL, is_asynchronous=True)
    assert not found([*served(), *visits_of(4, ("server", "reward"), 2)], trainer=trainer)
    assert found(served(), trainer=trainer) == {("row-dropped", 4)}


def test_where_each_turn_is_a_sample_an_earlier_one_must_be_trained_on():
    trainer = replace(RL, trains_each_turn=True)
    asked, trained = ((0, Visit(stage, replies=0)) for stage in ("server", "update"))
    assert not found([*served(), asked, trained], trainer=trainer)
    assert found([*served(), asked], trainer=trainer) == {("row-dropped", 0)}


def test_among_rows_with_one_text_the_image_names_the_row():
    pixels = [np.full((4, 4, 3), level, np.uint8) for level in (0, 200)]
    images = [TrueImage("", {(): each}, frozenset(), None) for each in pixels]
    rows = {n: TrueRow(tag_of(SHARED_TAG), (image,), ()) for n, image in enumerate(images)}
    seen = [Returned(SHARED_TAG, (each,)) for each in reversed(pixels)]
    assert [row_of(each, Truth(rows, [0, 1])) for each in seen] == [1, 0]


def test_a_hang_names_the_row_that_its_batch_waits_for():
    visits = [*visits_of(2, ("server", "reward"), 2), *visits_of(4, ("server",), 2)]
    idle = of_row(TRUTH, 0, "hang", cause="idle", actual="no answer")
    hang = with_awaited_row(idle, TRUTH, Schedule(JOB, RL), visits)
    assert hang.row == 4
    assert hang.actual.endswith("row 4 has not reached the reward")


ALONE = np.array([-1.0, -2.0])


@pytest.mark.parametrize(
    ("seen", "causes"),
    [
        ({"log_probs": ALONE + 1e-5, "weights": np.array([0.5, 0.5])}, []),
        ({"log_probs": ALONE + 0.01}, ["not as alone"]),
        ({"log_probs": ALONE * np.nan}, ["not as alone"]),
        ({"misplaced": 4}, ["encoder output misplaced"]),
        ({"weights": np.array([-0.5, -0.6])}, ["not as stored"]),
        ({"weights": np.array([0.5, 0.0])}, ["answer partly trained"]),
    ],
)
def test_the_model_law(seen, causes):
    visit = Visit("update", alone=ALONE, **seen)
    assert [violation.cause for violation in check_pass(visit, waived=())] == causes


def test_a_waived_check_leaves_the_others():
    seen = Visit("update", alone=ALONE, log_probs=ALONE + 1, weights=np.array([0.5, 0.0]))

    def causes(visit, *waived):
        return [violation.cause for violation in check_pass(visit, waived)]

    assert causes(seen, "loss") == ["not as alone"]
    assert causes(seen, "log-probs") == ["answer partly trained"]
    assert causes(seen._replace(misplaced=1), "loss", "log-probs") == ["encoder output misplaced"]


@pytest.mark.parametrize(("push", "rows"), [(1.0, []), (-1.0, [0]), (0.0, [0])])
def test_the_update_must_favour_the_better_sample(push, rows):
    visits = [
        (0, Visit("reward", "good", score=1.0)),
        (0, Visit("reward", "bad", score=0.0)),
        (0, Visit("update", "good", weights=np.array([push]))),
        (0, Visit("update", "bad", weights=np.array([-push]))),
    ]
    assert [each.row for each in check_advantages(TRUTH, Schedule(JOB, RL), visits)] == rows


def test_each_standard_job_is_run_by_some_trainer():
    assert {name for each in TRAINERS.values() for name in each.trainer.jobs} == set(STANDARD_JOBS)


def has_override(scenario, part):
    return any(part in override for override in scenario.training.overrides)


def has_photo(scenario):
    return any(min(image.size) > 800 for row in scenario.rows for image in row.images)


def has_tool(scenario):
    return any(message.role == "tool" for row in scenario.rows for message in row.messages)


def stops_after_epoch(scenario):
    steps = len(scenario.rows) // scenario.training.batch
    return [stop % steps == 0 for stop in scenario.training.stops]


def training_rows(scenario):
    return sum(not row.validation for row in scenario.rows)


NAMED = {
    "steps": lambda s: training_rows(s) // s.training.batch == 2,
    "static": lambda s: s.training.micro_batch,
    "media": lambda s: len({(bool(r.images), bool(r.clips)) for r in s.rows}) > 2,
    "media-ranks": lambda s: s.training.ranks == 2 and len({bool(r.clips) for r in s.rows}) == 2,
    "uneven": lambda s: training_rows(s) % s.training.mini_batch and training_rows(s) % s.training.workers,
    "equal-lengths": lambda s: s.training.equal_answers and len({r.images[0].size for r in s.rows}) == 1,
    "bad-rows": lambda s: s.again == "limit-below" and any(p.damage != "none" for r in s.rows for p in r.images),
    "resumed-after-epoch": lambda s: stops_after_epoch(s) == [True] and has_override(s, "lora_rank"),
    "resumed-within-epoch": lambda s: stops_after_epoch(s) == [False],
    "sequence-parallel": lambda s: has_override(s, "_parallel_size=2") and has_override(s, "fused"),
    "tensor-parallel": lambda s: has_override(s, "tensor_model_parallel_size=2") and has_photo(s),
    "asynchronous": lambda s: has_override(s, "distillation") and has_tool(s) and any(r.clips for r in s.rows),
    "guided": lambda s: has_override(s, "guidance_scale") and s.training.ranks == 2,
    "guided-on-one-rank": lambda s: has_override(s, "guidance_scale") and s.training.ranks == 1,
    "unguided-on-two-ranks": lambda s: has_override(s, "batch_replay") and s.training.ranks == 2,
    "repeats": lambda s: s.training.same_text and len({r.images[0].size for r in s.rows}) == 2,
    "unguided": lambda s: not has_override(s, "guidance_scale") and training_rows(s) > 1,
    "turns": lambda s: has_tool(s) and has_photo(s),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [name for name in TRAINERS if not re.match("unirl.*(trainer|eval)", name)]
)
def test_each_standard_job_does_what_its_name_says(name):
    surface = TRAINERS[name]
    assert [job for job in surface.trainer.jobs if not NAMED[job](standard_job(job, surface))] == []


@pytest.mark.parametrize("name", TRAINERS)
def test_a_standard_job_is_the_same_each_time(name):
    assert standard_job("steps", TRAINERS[name]) == standard_job("steps", TRAINERS[name])


REACHED = {
    "two ranks": lambda s: s.training.ranks == 2,
    "several updates": lambda s: 0 < s.training.mini_batch < len(s.rows),
    "static and padded": lambda s: s.training.micro_batch and not s.training.packed,
    "equal lengths": lambda s: s.training.equal_answers,
    "validation": lambda s: any(row.validation for row in s.rows),
    "validation samples": lambda s: s.training.validation_samples > 1,
    "the same text": lambda s: s.training.same_text,
    "a tool": has_tool,
    "a photo": has_photo,
    "a stop": lambda s: s.training.stops,
    "further columns": lambda s: any(row.columns for row in s.rows),
    "LoRA under Ulysses": lambda s: has_override(s, "lora") and has_override(s, "ulysses"),
    "a teacher": lambda s: has_override(s, "distillation"),
    "servers of their own": lambda s: has_override(s, "separate_async"),
    "text beside clips": lambda s: any(r.clips for r in s.rows) and any(not (r.clips or r.images) for r in s.rows),
    "a broken row": lambda s: any(p.damage != "none" for row in s.rows for p in row.images),
    "an overlong row": lambda s: s.again == "limit-below",
    "an awkward name": lambda s: any(not p.name.isascii() for row in s.rows for p in row.images),
}  # fmt: skip


def test_random_jobs_reach_each_feature():
    drawn = list(examples(jobs(TRAINERS["verl-trainer"]), "tests", 80))
    assert [name for name, has in REACHED.items() if not any(map(has, drawn))] == []


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost", b"localhost", None])
def test_a_job_may_use_the_loopback(host):
    assert check_host(host) is None


@pytest.mark.parametrize("host", ["192.0.2.1", "0.0.0.0", "::", "", "example.invalid"])
def test_a_job_may_use_no_other_host(host):
    with pytest.raises(PermissionError, match="more than the loopback"):
        check_host(host)


# Python announces a connection before it makes one. The announcement alone tests the guard.
CONFINED = """
import socket, sys
from pixelproof.worker import network
network.keep_local()
with socket.socket() as server:
    server.bind(("", 0))
    print(server.getsockname()[0])
sys.audit("socket.connect", None, ("192.0.2.1", 80))
"""


def test_a_wide_bind_gets_the_loopback_and_another_address_is_refused(tmp_path):
    ran = execute(tmp_path, [sys.executable, "-c", CONFINED])
    assert ran.out == "127.0.0.1\n"
    assert "a network with more than the loopback, such as '192.0.2.1'" in ran.err


CANNOT_WORK = """
from dataclasses import replace
from pixelproof.frameworks.reference import TARGET as T
from pixelproof.simulator.job_process import installing_stand_ins

def connect():
    with installing_stand_ins():
        from json import private_part

TARGET = replace(T, surfaces=(T.surfaces[0], replace(T.surfaces[2], name="job", connect=connect)))
"""


def test_a_stand_in_that_cannot_work_is_our_error_and_no_finding(tmp_path):
    write(tmp_path / "mine.py", CANNOT_WORK)
    ran = run(tmp_path, "-k", "control", target="mine:TARGET")
    assert (ran.code, ran.run["findings"]) == (2, []), ran
    assert ran.out.endswith("NOT RUN job\n")
    assert "The limit is ours" in " ".join(ran.out.split())
