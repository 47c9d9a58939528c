"""The launch command of VERL's RL trainer, which Agent Lightning's trainer takes too."""

import sys
from typing import Any

from pixelproof import Limit
from pixelproof.simulator.trainer_call import Launch

_ACTOR, _REFERENCE = "actor_rollout_ref.actor", "actor_rollout_ref.ref"
_ROLLOUT, _MODEL = "actor_rollout_ref.rollout", "actor_rollout_ref.model"
EVEN_SHARES = (
    Limit("uneven-ranks", "the ranks must divide each mini-batch"),
    Limit("uneven-micro-batches", "the micro-batch must divide a rank's share of a mini-batch"),
)
_TEMPLATE_AND_ANSWER = 88  # tokens
_PADDING_SAMPLE = 128  # the tokens of each sample with which VERL fills up a short batch
IMPORTED_LATE = (
    "qwen_vl_utils",
    "transformers.models.qwen3_vl.processing_qwen3_vl",
    "transformers.models.qwen3_vl_moe.modeling_qwen3_vl_moe",
    "verl.experimental.agent_loop",
    "verl.experimental.reward_loop",
    "verl.models.transformers.qwen3_5",
    "verl.models.transformers.qwen3_vl",
    "verl.trainer.ppo.v1",
)
VLLM_WRAPPER = (
    "verl.workers.rollout.vllm_rollout.vllm_async_server",
    "uvicorn.protocols.http.auto",
)
MEGATRON = "model_engine=megatron"
# VERL's processor cannot be pickled, so only a forked worker gets it: see verl-spawned-loader.
HAS_FORKED_WORKERS = sys.platform == "linux"
_WITHOUT_WORKERS = ("data.dataloader_num_workers=0", "data.filter_overlong_prompts_workers=null")
# With a learning rate of 0 and float32, every pass must give the same log-probs.
_FOR_ALL = (
    "algorithm.adv_estimator=grpo",
    "data.seed=1",
    *(() if HAS_FORKED_WORKERS else _WITHOUT_WORKERS),
    f"{_ACTOR}.optim.lr=0",
    f"{_ACTOR}.use_torch_compile=False",
    f"{_ROLLOUT}.name=vllm",
    f"{_ROLLOUT}.tensor_model_parallel_size=1",
    f"{_ROLLOUT}.checkpoint_engine.update_weights_bucket_megabytes=1",  # not 2 GB
    "reward.num_workers=1",
    "trainer.logger=[]",
    "trainer.val_before_train=False",
)
_FOR_FSDP = (
    *(f"{role}.fsdp_config.use_torch_compile=False" for role in (_ACTOR, _REFERENCE)),
    *(f"+{role}.fsdp_config.mixed_precision.param_dtype=fp32" for role in (_ACTOR, _REFERENCE)),
)


def rl_overrides(*, megatron: bool = False) -> tuple[str, ...]:
    """Return the settings that every job needs."""
    return (MEGATRON, *_FOR_ALL) if megatron else (*_FOR_ALL, *_FOR_FSDP)


def rl_settings(launch: Launch, *, megatron: bool = False) -> dict[str, Any]:
    """Return the settings that differ from job to job."""
    job, training = launch.job, launch.job.training
    length = launch.processor.ample_length(job)
    validates = any(row.validation for row in job.rows) and not launch.stop
    padding = {
        f"{role}.megatron.use_remove_padding": training.packed for role in (_ACTOR, _REFERENCE)
    }
    return {
        **(padding if megatron else {f"{_ACTOR}.strategy": strategy_of(launch)}),
        **stopping(launch),
        "data.train_batch_size": training.batch,
        "data.val_batch_size": training.validation_batch,
        "data.max_prompt_length": job.limit or length,
        "data.max_response_length": length,
        f"{_MODEL}.path": launch.model,
        f"{_MODEL}.use_remove_padding": training.packed,
        f"{_ACTOR}.ppo_mini_batch_size": training.mini_batch,
        f"{_ACTOR}.ppo_epochs": training.passes,
        f"{_ACTOR}.use_kl_loss": training.reference,
        f"{_ACTOR}.use_dynamic_bsz": not training.micro_batch,
        f"{_ACTOR}.ppo_max_token_len_per_gpu": token_budget(launch),
        f"{_ACTOR}.ppo_micro_batch_size_per_gpu": training.micro_batch or None,
        f"{_REFERENCE}.log_prob_micro_batch_size_per_gpu": training.micro_batch or None,
        f"{_ROLLOUT}.log_prob_micro_batch_size_per_gpu": training.micro_batch or None,
        f"{_ROLLOUT}.n": training.samples,
        f"{_ROLLOUT}.temperature": training.temperature,
        f"{_ROLLOUT}.val_kwargs.n": training.validation_samples,
        f"{_ROLLOUT}.agent.num_workers": training.workers,
        "trainer.n_gpus_per_node": training.ranks,
        "trainer.total_epochs": training.epochs,
        "trainer.test_freq": 10**6 if validates else -1,  # the last step is always validated
    }


def stopping(launch: Launch) -> dict[str, Any]:
    """Return the settings that end a start with a checkpoint. The next one finds it by itself."""
    if not launch.stop:
        return {}
    return {"trainer.total_training_steps": launch.stop, "trainer.save_freq": launch.stop}


def strategy_of(launch: Launch) -> str:
    """Shard as VERL's examples do: the default for Qwen2.5-VL, and FSDP2 for later models."""
    return "fsdp" if launch.processor.model_type == "qwen2_5_vl" else "fsdp2"


def token_budget(launch: Launch) -> int:
    """Return the tokens of a dynamic micro-batch: enough for any sample, and not for many.

    Only for one question about plain images is the length known closely enough to be tight.
    """
    rows, count = launch.job.rows, launch.processor.count_tokens
    has_options = any(image.options for row in rows for image in row.images)
    if has_options or any(row.clips or len(row.messages) > 1 for row in rows):
        return launch.processor.ample_length(launch.job)
    longest = _TEMPLATE_AND_ANSWER + max(
        len(row.messages[0].content.encode()) + sum(2 * count(image.size) for image in row.images)
        for row in rows
    )
    return max(longest, _PADDING_SAMPLE)
