"""`--set`: a setting reaches every job, and one that cannot run is an error and no finding."""

import pytest

from tests.faults.harness import run_unshrunk
from tests.support import edit_copy, replay, run

on = pytest.mark.on
VERL, LIGHTNING = on("verl", "==0.9.1"), on("agentlightning", "==1.0.2")
UNIRL = on("unirl", "==0.2.0")
ACTOR, ROLLOUT = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"
RL = "control and verl-trainer-qwen3]"


def words(ran):
    return " ".join((ran.out + ran.err).split())


@pytest.mark.parametrize(
    ("tests", "setting"),
    [
        pytest.param(RL, "trainer.use_v1=False", marks=VERL),
        pytest.param(RL, "model_engine=megatron", marks=VERL),
        pytest.param(RL, f"{ROLLOUT}.n=4", marks=VERL),
        pytest.param(
            "control and trainer]", "actor_rollout_ref.model.lora_rank=4", marks=LIGHTNING
        ),
        pytest.param("control and sft-trainer]", "stack.max_grad_norm=2", marks=UNIRL),
    ],
)
def test_a_job_runs_with_the_setting(tmp_path, target, tests, setting):
    ran = run(tmp_path, "-k", tests, "--set", setting, target=target)
    assert (ran.code, ran.run["overrides"]) == (0, [setting]), ran
    assert ran.run["images_checked"] > 0, ran


@VERL
def test_a_check_that_the_setting_makes_meaningless_is_not_applicable(tmp_path, target):
    ran = run(tmp_path, "-k", RL, "--set", f"{ACTOR}.optim.lr=0.1", target=target)
    assert (ran.code, ran.findings("new")) == (0, []), ran
    assert "we do not check the log-probs" in words(ran)


@pytest.mark.parametrize(
    ("tests", "setting", "reason"),
    [
        pytest.param(RL, f"{ROLLOUT}.name=sglang", "our inference engine is vLLM", marks=VERL),
        pytest.param(RL, "trainer.use_v2=True", "trainer.use_v2", marks=VERL),
        pytest.param(RL, f"{ACTOR}.loss_agg_mode=nonsense", "does not start", marks=VERL),
        pytest.param("control and sft-trainer]", "sed=7", "sed", marks=UNIRL),
    ],
)
def test_a_setting_that_cannot_run_is_no_finding(tmp_path, target, tests, setting, reason):
    ran = run(tmp_path, "-k", tests, "--set", setting, target=target)
    assert (ran.code, ran.findings("new"), reason in words(ran)) == (2, [], True), ran


@VERL
def test_a_fault_behind_a_new_flag_is_found_and_replayed_with_it(tmp_path, target):
    file, images = "experimental/agent_loop/single_turn_agent_loop.py", "image_data=images,"
    flipped = "[image.rotate(180) for image in images] if self.config.get('flip') else images"
    edit_copy(tmp_path, "verl", file, images, f"image_data={flipped},")
    assert run_unshrunk(tmp_path, "-k", RL, target=target).code == 0
    ran = run(tmp_path, "-x", "-k", RL, "--set", "+flip=True", target=target)
    finding = ran.findings("new")[0]
    assert finding["scenario"]["training"]["overrides"] == ["+flip=True"], ran
    assert finding["kind"] in replay(tmp_path, finding).kinds("new")
