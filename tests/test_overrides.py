"""What a setting in the framework's own words means for a job. No framework runs here."""

import pytest

from pixelproof import Training
from pixelproof.api.overrides import followed_by, override_traits
from pixelproof.frameworks.verl.trainer_surfaces import RL
from tests.support import case_file, run

ACTOR, ROLLOUT = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"


def job(*overrides):
    return Training(overrides=overrides)


def test_the_later_override_of_a_key_counts():
    assert followed_by(["a=1", "+b.c=2"], ["++b.c=3"]) == ("a=1", "++b.c=3")


def test_an_override_is_a_trait():
    assert override_traits(["+trainer.use_v1=False"]) == {"set:use_v1=false"}


@pytest.mark.parametrize(
    ("override", "field", "value"),
    [
        (f"{ROLLOUT}.n=4", "samples", 4),
        ("data.train_batch_size=2", "batch", 2),
        ("actor_rollout_ref.model.use_remove_padding=False", "packed", False),
        (f"{ACTOR}.fsdp_config.ulysses_sequence_parallel_size=2", "ranks", 2),
    ],
)
def test_the_laws_count_with_the_overridden_value(override, field, value):
    assert getattr(RL.resolve(job(override), rows=4, validation_rows=0), field) == value


@pytest.mark.parametrize(
    ("override", "waived"),
    [
        ("trainer.use_v1=False", set()),
        (f"{ACTOR}.optim.lr=0.0", set()),
        ("algorithm.adv_estimator=grpo", set()),
        (f"{ACTOR}.optim.lr=1e-6", {"loss", "log-probs"}),
        ("algorithm.adv_estimator=rloo", {"loss"}),
        ("trainer.total_training_steps=1", {"counts"}),
    ],
)
def test_a_setting_waives_only_what_it_makes_meaningless(override, waived):
    assert set(RL.waived(job(override))) == waived


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        (f"{ROLLOUT}.name=sglang", "our inference engine is vLLM"),
        ("trainer.nnodes=2", "one node"),
        ("trainer.n_gpus_per_node=8", "<= 2"),
        ("trainer.logger=[wandb]", "it sends data away"),
        ("data.train_files=mine.parquet", "each job sets it"),
    ],
)
def test_a_setting_that_we_cannot_run_is_refused_with_its_reason(override, reason):
    refusal = RL.refusal(job(override))
    assert override in refusal
    assert reason in refusal


def test_no_option_of_our_own_jobs_is_refused():
    assert not [name for name, option in RL.options.items() if RL.refusal(job(*option.overrides))]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--set", "trainer.use_v1"], "key=value"),
        (["--set", "a=1", "--write-known", "known.toml"], "--write-known"),
        (["--set", "reward.api_key=hunter22"], "secret"),
        (["--set", "a=1", "-k", "control"], "no job"),
    ],
)
def test_a_wrong_use_is_an_error(tmp_path, words, problem):
    ran = run(tmp_path, *words)
    assert (ran.code, problem in ran.out + ran.err) == (2, True), ran
    assert "hunter22" not in ran.out + ran.err


def test_a_case_file_with_a_broken_override_names_it(tmp_path):
    scenario = 'rows = [{ images = [{}] }]\ntraining.overrides = ["no value"]'
    ran = run(tmp_path, case_file(tmp_path, scenario))
    assert (ran.code, "mine.toml" in ran.err, "'no value'" in ran.err) == (2, True, True), ran
