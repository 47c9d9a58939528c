"""The settings that a rehearsal replaces in a user's job."""

from typing import Any

from pixelproof.api.data_format import RehearsalSample
from pixelproof.audit.readers.verl.launch import setting
from pixelproof.frameworks.verl.stand_ins import score
from pixelproof.simulator.launch_command import configured

_ACTOR, _ROLLOUT, _MODEL = (f"actor_rollout_ref.{role}" for role in ("actor", "rollout", "model"))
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


def has_reward_model(config: Any) -> bool:
    return any(setting(config, f"{prefix}reward_model.enable") for prefix in ("", "reward."))


def small_job(config: Any, sample: RehearsalSample) -> Any:
    """Return the configuration of a job that takes the sample as its one batch."""
    settings = {
        **_SMALL_JOB,
        **dict.fromkeys(("data.train_files", "data.val_files"), sample.files),
        **dict.fromkeys(("data.train_batch_size", "data.gen_batch_size"), len(sample.tokens)),
        **dict.fromkeys(("trainer.val_before_train", "trainer.val_only"), sample.is_validation),
    }
    if sample.file_rows:  # the filter has seen these whole files already
        settings["data.filter_overlong_prompts"] = False
    settings = {key: value for key, value in settings.items() if _has(config, key)}
    if has_reward_model(config):
        settings["reward.custom_reward_function.path"] = f"pkg://{score.__name__}"
        settings["reward.custom_reward_function.name"] = score.no_score.__name__
    return configured(config, settings)


def without_lora(config: Any) -> Any:
    """VERL's check of a LoRA's rank imports vLLM, and raises a ValueError where that is missing."""
    keys = f"{_MODEL}.lora_rank", f"{_MODEL}.lora.rank"
    return configured(config, {key: 0 for key in keys if _has(config, key)})


def replaced_settings(config: Any) -> str:
    """List our values wherever the job has others. Those are not shown, and may be secrets."""
    changed = [
        f"{key}={'null' if value is None else value}"
        for key, value in _SMALL_JOB.items()
        if _has(config, key) and (setting(config, key) or None) != (value or None)
    ]
    return " ".join(["the data files, the batch size and all weights;", *sorted(changed)])


def _has(config: Any, key: str) -> bool:
    parent, _, name = key.rpartition(".")
    return name in (setting(config, parent) or {}).keys()  # noqa: SIM118 - `in` skips a `???`
