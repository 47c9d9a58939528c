"""Send a sample of a user's rows through their own RL job, and say what becomes of each."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from pixelproof.api.audit_result import Effect
from pixelproof.api.data_format import OVER_LIMIT, Flaw, RehearsalSample, Rehearsed
from pixelproof.api.errors import OUR_LIMIT
from pixelproof.api.observation import Failure
from pixelproof.audit.readers.verl.launch import setting
from pixelproof.frameworks.verl.stand_ins import score
from pixelproof.simulator.job_process import import_failure, run_job
from pixelproof.simulator.launch_command import configured

ANSWER = "<think>I looked.</think> <answer>\\boxed{1}</answer> #### 1"  # in the usual formats
NEEDS_NETWORK = "the reward or the agent loop needs the network, which the audit refuses it"
_NEEDS_MODEL = "the reward comes from a model, and the audit loads no weights"
_ACTOR, _ROLLOUT, _MODEL = (f"actor_rollout_ref.{role}" for role in ("actor", "rollout", "model"))
_CLOCK_TOLERANCE = 0.2  # a clip's rate is rounded to whole frames
# One GPU, one worker of each kind, no other model, and nothing that is logged or saved.
_SMALL_JOB: dict[str, Any] = {
    **dict.fromkeys(
        (
            *("trainer.total_epochs", f"{_ACTOR}.ppo_mini_batch_size", f"{_ROLLOUT}.n"),
            *("trainer.nnodes", "trainer.n_gpus_per_node", "reward.num_workers"),
            *(f"{_ROLLOUT}.{axis}_parallel_size" for axis in ("data", "expert")),
            *(f"{_ROLLOUT}.{axis}_model_parallel_size" for axis in ("tensor", "pipeline")),
            *(f"{_ROLLOUT}.agent.num_workers", f"{_ROLLOUT}.val_kwargs.n"),
            "transfer_queue.backend.SimpleStorage.num_data_storage_units",
        ),
        1,
    ),
    **dict.fromkeys(
        (
            *("critic.enable", "distillation.enabled", "data.use_shm", f"{_MODEL}.use_shm"),
            *("reward.reward_model.enable", "reward.reward_model.enable_resource_pool"),
            *(f"{_ROLLOUT}.{key}" for key in ("prometheus.enable", "disaggregation.enabled")),
            *("algorithm.filter_groups.enable", "trainer.v1.sampler.sync_refill_failed_groups"),
            f"{_ROLLOUT}.skip.enable",
            *("skip.rollout.enable", "skip.rollout_tq.enable", "transfer_queue.metrics.enabled"),
        ),
        False,
    ),
    **dict.fromkeys(
        (
            *("trainer.total_training_steps", "trainer.v1.sampler.custom_sampler.path"),
            *("data.val_batch_size", "data.filter_overlong_prompts_workers"),
            *("trainer.validation_data_dir", "trainer.checkpoint_callback_class"),
            *("global_profiler.steps", "ray_kwargs.timeline_json_file", "reward_model.enable"),
            *(f"{_ROLLOUT}.trace.backend", f"{_ROLLOUT}.checkpoint_manager_class"),
            *(f"{_ROLLOUT}.moe_tensor_parallel_size", f"{_MODEL}.lora_adapter_path"),
        )
    ),
    **dict.fromkeys(
        (
            *("data.dataloader_num_workers", "trainer.log_val_generations"),
            *(f"{_MODEL}.lora_rank", f"{_MODEL}.lora.rank"),
        ),
        0,
    ),
    **dict.fromkeys(("data.train_max_samples", "data.val_max_samples"), -1),
    f"{_ACTOR}.use_dynamic_bsz": True,
    "algorithm.adv_estimator": "grpo",  # another may ask for further rollouts
    f"{_ROLLOUT}.name": "vllm",
    "trainer.logger": [],
    "trainer.resume_mode": "disable",
    "trainer.v1.trainer_mode": "sync",
    "transfer_queue.backend.storage_backend": "SimpleStorage",
}


@dataclass
class Rollout:
    """What the hooks saw of one row."""

    number: int
    tokens: int = 0  # of the prompt that the server was sent
    failure: Failure | None = None
    in_reward: bool = False
    has_score: bool = True
    unchecked: str = ""
    rates: list[float | None] = field(default_factory=list)  # of its clips, in frames a second
    clips: list[tuple[int, float]] = field(default_factory=list)  # frames, and the model's seconds


def micro_batch_limit(config: Any) -> int | None:
    """Return the most tokens that a dynamic micro-batch takes, in any pass of the job."""
    if not setting(config, f"{_ACTOR}.use_dynamic_bsz"):
        return None
    splits = ("ulysses_sequence", "fsdp_config.ulysses_sequence", "veomni.ulysses")
    ranks = (setting(config, f"{_ACTOR}.{e}_parallel_size") for e in (*splits, "megatron.context"))
    keys = f"{_ACTOR}.ppo_max_token_len_per_gpu", f"{_ROLLOUT}.log_prob_max_token_len_per_gpu"
    return min(setting(config, key) for key in keys) * max(rank or 1 for rank in ranks)


def prompt_limits(config: Any) -> list[int]:
    """Return the longest prompt that each part of the job takes, after the dataset."""
    with_answer = setting(config, f"{_ROLLOUT}.max_model_len"), micro_batch_limit(config)
    return [setting(config, f"{_ROLLOUT}.prompt_length"), *(e - 1 for e in with_answer if e)]


def rehearse(
    config: Any, is_complete: bool, sample: RehearsalSample
) -> dict[int | None, Rehearsed]:
    """Run the job on the sample. VERL checks the batch sizes only of a complete launch command."""
    if failure := import_failure(_load):
        return {None: _not_rehearsed(failure)}
    has_model = any(setting(config, f"{prefix}reward_model.enable") for prefix in ("", "reward."))
    settings = {
        **_SMALL_JOB,
        **dict.fromkeys(("data.train_files", "data.val_files"), sample.files),
        **dict.fromkeys(("data.train_batch_size", "data.gen_batch_size"), len(sample.tokens)),
        **dict.fromkeys(("trainer.val_before_train", "trainer.val_only"), sample.is_validation),
    }
    settings = {key: value for key, value in settings.items() if _has(config, key)}
    if has_model:
        settings["reward.custom_reward_function.path"] = f"pkg://{score.__name__}"
        settings["reward.custom_reward_function.name"] = score.no_score.__name__
    # VERL's check of a LoRA's rank imports vLLM, and raises a ValueError where that is missing.
    no_lora = {key: 0 for key in settings if key.endswith(("lora_rank", "lora.rank"))}
    as_launched = configured(config, no_lora) if is_complete else None
    arguments = configured(config, settings), as_launched, sample.allow_remote
    events, failure = run_job(_load, partial(_start, *arguments))
    rollouts = cast(list[Rollout], events)
    for rollout in rollouts:
        if has_model and (rollout.in_reward or not rollout.failure):
            rollout.unchecked = _NEEDS_MODEL
    # The older trainer ends with the first of these errors. The newer one logs them, and goes on.
    errors = {seen.failure.summary for seen in rollouts if seen.failure}
    is_fatal = bool(failure and failure.summary in errors)
    outcome = partial(_outcome, config, sample, is_fatal)
    found: dict[int | None, Rehearsed] = {seen.number: outcome(seen) for seen in rollouts}
    if failure and not errors:
        found[None] = _outcome_of_job(failure, has_started=bool(rollouts))
    return found


def _load() -> None:
    from pixelproof.audit.readers.verl import user_job  # noqa: F401 - it imports VERL's trainer


def _start(config: Any, as_launched: Any, allow_remote: bool) -> None:
    from pixelproof.audit.readers.verl import user_job

    user_job.rehearse(config, as_launched, allow_remote)


def _has(config: Any, key: str) -> bool:
    parent, _, name = key.rpartition(".")
    return name in (setting(config, parent) or {}).keys()  # noqa: SIM118 - `in` skips a `???`


def _not_rehearsed(failure: Failure) -> Rehearsed:
    flaw = Flaw(f"the job cannot be rehearsed here: {failure.summary}", "")
    return Rehearsed("unchecked", flaw, failure=failure)


def _outcome_of_job(failure: Failure, *, has_started: bool) -> Rehearsed:
    if NEEDS_NETWORK in failure.traceback:
        return Rehearsed("unchecked", Flaw(NEEDS_NETWORK, ""))
    if failure.ending != "raised" or OUR_LIMIT in failure.summary:
        return _not_rehearsed(failure)
    when = "after its rollouts" if has_started else "before its first rollout"
    flaw = Flaw(f"the job raises {failure.raised[0].types[0]} {when}", "Correct what it names.")
    return Rehearsed("crashes" if has_started else "stops", flaw, _said(failure), failure=failure)


def _said(failure: Failure) -> str:
    return f"{failure.summary} ({failure.where})" if failure.where else failure.summary


def _outcome(config: Any, sample: RehearsalSample, is_fatal: bool, rollout: Rollout) -> Rehearsed:
    counted, tokens = sample.tokens[rollout.number], rollout.tokens
    too_long = Flaw(OVER_LIMIT, "Raise that limit, or shrink the row's images or text.")
    if failure := rollout.failure:
        if rollout.unchecked:
            return Rehearsed("unchecked", Flaw(rollout.unchecked, ""))
        part = "reward" if rollout.in_reward else "agent loop"
        advice = f"Correct the row, or give the launch command the {part} that the row needs."
        flaw = Flaw(f"the {part} raises {failure.raised[0].types[0]}", advice)
        is_long = not rollout.in_reward and (tokens or counted) > min(prompt_limits(config))
        then = "" if is_fatal else "; the trainer logs that, and goes on without the row"
        effect: Effect = "crashes" if is_fatal else "lost"
        return Rehearsed(effect, too_long if is_long else flaw, _said(failure) + then, 0, failure)
    if not rollout.has_score:
        flaw = Flaw("the reward returns None", "Have it return a score for this row.")
        return Rehearsed("crashes", flaw, "the sample has no score to be trained on", tokens)
    most = micro_batch_limit(config)
    if most and tokens >= most and not sample.is_validation:
        said = f"{tokens} tokens and an answer do not fit a dynamic micro-batch of {most} tokens"
        return Rehearsed("crashes", too_long, said, tokens)
    if tokens == setting(config, f"{_ROLLOUT}.prompt_length") != counted:
        said = f"the agent loop cuts off the prompt's start, down to {tokens} tokens"
        return Rehearsed("wrong", too_long, said, tokens)
    if rollout.unchecked:
        return Rehearsed("unchecked", Flaw(rollout.unchecked, ""), tokens=tokens)
    return _outcome_of_clips(rollout)


def _outcome_of_clips(rollout: Rollout) -> Rehearsed:
    for rate, (frames, seconds) in zip(rollout.rates, rollout.clips, strict=False):
        if rate and abs(seconds - frames / rate) > max(0.5, _CLOCK_TOLERANCE * frames / rate):
            defect = "verl-clip-positions" if seconds == frames / 2 else ""
            advice = "RehearsalSample the clip at another rate."
            flaw = Flaw("a clip's temporal positions ignore its rate", advice, defect=defect)
            said = f"{frames / rate:.3g} s of a clip get the temporal positions of {seconds:.3g} s"
            return Rehearsed("wrong", flaw, said, rollout.tokens)
    return Rehearsed(tokens=rollout.tokens)
