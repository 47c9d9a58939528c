"""Send a sample of a user's rows through their own RL job, and say what becomes of each."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from pixelproof.api.audit_result import Effect
from pixelproof.api.data_format import OVER_LIMIT, Flaw, RehearsalSample, Rehearsed, TokenBudget
from pixelproof.api.errors import OUR_LIMIT
from pixelproof.api.observation import Failure
from pixelproof.audit.readers.verl.launch import setting
from pixelproof.audit.readers.verl.small_job import has_reward_model, small_job, without_lora
from pixelproof.audit.user_files import NEEDS_FILES
from pixelproof.simulator.job_process import import_failure, run_job

NEEDS_NETWORK = "the reward or the agent loop needs the network, which the audit refuses it"
_NEEDS_MODEL = "the reward comes from a model, and the audit loads no weights"
_ACTOR, _ROLLOUT, _REF = (f"actor_rollout_ref.{role}" for role in ("actor", "rollout", "ref"))
_SPLITS = (
    *("ulysses_sequence", "fsdp_config.ulysses_sequence", "fsdp.ulysses_sequence"),
    *("veomni.ulysses", "megatron.context"),
)
_CLOCK_TOLERANCE = 0.2  # a clip's rate is rounded to whole frames


@dataclass
class Rollout:
    """What the hooks saw of one row."""

    number: int
    tokens: int = 0  # of the prompt that the server was sent
    failure: Failure | None = None
    in_reward: bool = False
    has_score: bool = True
    bad_score: str = ""  # one that is no finite number
    unchecked: str = ""
    rates: list[float | None] = field(default_factory=list)  # of its clips, in frames a second
    clips: list[tuple[int, float]] = field(default_factory=list)  # frames, and the model's seconds


def _has_critic(config: Any) -> bool:
    """Only a complete launch command means the default estimator, which needs one."""
    is_meant = setting(config, f"{_ROLLOUT}.name") and config.algorithm.adv_estimator == "gae"
    return bool(is_meant if config.critic.get("enable") is None else config.critic.enable)


def _sharing_ranks(config: Any, role: str) -> int:
    """Count the ranks among which a role splits each sequence."""
    return max(setting(config, f"{role}.{split}_parallel_size") or 1 for split in _SPLITS)


def _actor_budgets(config: Any) -> list[TokenBudget]:
    if not setting(config, f"{_ACTOR}.use_dynamic_bsz"):
        return []
    keys = [f"{_ACTOR}.ppo_max_token_len_per_gpu", f"{_ROLLOUT}.log_prob_max_token_len_per_gpu"]
    if setting(config, f"{_ACTOR}.use_kl_loss") or setting(config, "algorithm.use_kl_in_reward"):
        keys.append(f"{_REF}.log_prob_max_token_len_per_gpu")
    return [TokenBudget(key, setting(config, key) * _sharing_ranks(config, _ACTOR)) for key in keys]


def _critic_budgets(config: Any) -> list[TokenBudget]:
    """The default trainer of 0.9 trains under the budget for inference, which no YAML file has."""
    if not (_has_critic(config) and setting(config, "critic.use_dynamic_bsz")):
        return []
    from verl.workers.config import CriticConfig

    training, inference = "critic.ppo_max_token_len_per_gpu", "ppo_infer_max_token_len_per_gpu"
    tokens = {
        f"+critic.{inference}": config.critic.get(inference, getattr(CriticConfig, inference))
    }
    if not setting(config, "trainer.use_v1"):
        tokens[training] = setting(config, training)
    ranks = _sharing_ranks(config, "critic")
    return [TokenBudget(key, each * ranks) for key, each in tokens.items()]


def _micro_batch(config: Any) -> TokenBudget | None:
    """Return the most tokens that a dynamic micro-batch takes, in any pass of the job."""
    budgets = _actor_budgets(config) + _critic_budgets(config)
    return min(budgets, key=lambda budget: budget.tokens, default=None)


def micro_batch_limit(config: Any) -> int | None:
    return budget.tokens if (budget := _micro_batch(config)) else None


def token_budget(config: Any) -> TokenBudget | None:
    """Return the budget, unless the engine ends each answer before that is full."""
    budget, engine = _micro_batch(config), setting(config, f"{_ROLLOUT}.max_model_len")
    if not budget or (engine and engine <= budget.tokens):
        return None
    return budget._replace(answer=setting(config, f"{_ROLLOUT}.response_length"))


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
    has_model = has_reward_model(config)
    arguments = small_job(config, sample), without_lora(config), is_complete, sample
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


def _start(*arguments: Any) -> None:
    from pixelproof.audit.readers.verl import user_job

    user_job.rehearse(*arguments)


def _not_rehearsed(failure: Failure) -> Rehearsed:
    flaw = Flaw(f"the job cannot be rehearsed here: {failure.summary}", "")
    return Rehearsed("unchecked", flaw, failure=failure)


def _outcome_of_job(failure: Failure, *, has_started: bool) -> Rehearsed:
    for refusal in (NEEDS_NETWORK, NEEDS_FILES):
        if refusal in failure.traceback:
            return Rehearsed("unchecked", Flaw(refusal, ""))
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
    if rollout.bad_score and not rollout.unchecked:
        flaw = Flaw(
            "the reward returns no finite number", "Correct the row's truth, or the reward."
        )
        spoiled = "the validation's mean" if sample.is_validation else "the gradient of its step"
        return Rehearsed("wrong", flaw, f"the score {rollout.bad_score} spoils {spoiled}", tokens)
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
            advice = "Sample the clip at another rate."
            flaw = Flaw("a clip's temporal positions ignore its rate", advice, defect=defect)
            said = f"{frames / rate:.3g} s of a clip get the temporal positions of {seconds:.3g} s"
            return Rehearsed("wrong", flaw, said, rollout.tokens)
    return Rehearsed(tokens=rollout.tokens)
