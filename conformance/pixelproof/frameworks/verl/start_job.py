"""Where VERL's jobs are started: the `main` of each trainer, in a job's own process."""

from functools import cache, partial
from typing import Any

from pixelproof.frameworks.verl.config import config_folder, tool_file, trainer_config
from pixelproof.frameworks.verl.job_settings import (
    HAS_FORKED_WORKERS,
    IMPORTED_LATE,
    MEGATRON,
    VLLM_WRAPPER,
    rl_overrides,
    rl_settings,
    stopping,
    strategy_of,
    token_budget,
)
from pixelproof.frameworks.verl.stand_ins import score
from pixelproof.simulator.answers import tool_replies
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins
from pixelproof.simulator.launch_command import job_config
from pixelproof.simulator.trainer_call import Launch

_REWARD = (
    f"reward.custom_reward_function.path=pkg://{score.__name__}",
    f"reward.custom_reward_function.name={score.compute_score.__name__}",
    "++transfer_queue.backend.SimpleStorage.num_data_storage_units=2",
)
_SFT_OVERRIDES = (
    *(() if HAS_FORKED_WORKERS else ("data.num_workers=0",)),
    "optim.lr=0",
    "engine.use_torch_compile=False",
    "+engine.mixed_precision.param_dtype=fp32",
    "trainer.logger=[]",
    "trainer.device=cpu",
)
_rl_config = partial(trainer_config, "ppo_trainer")
_sft_config = partial(trainer_config, "sft_trainer_engine")


def load() -> None:
    """Import the trainers and compose their configurations, so that no job has to."""
    with installing_stand_ins():
        from pixelproof.frameworks.verl.stand_ins import device
        from pixelproof.simulator import vllm_package

        vllm_package.install()
        device.install()
    from verl.trainer import main_ppo, sft_trainer  # noqa: F401

    import_ahead(*IMPORTED_LATE, *VLLM_WRAPPER)
    _rl_config(*rl_overrides(), *_REWARD)
    _sft_config(*_SFT_OVERRIDES)


def train(launch: Launch, *, megatron: bool = False) -> None:
    from verl.trainer import main_ppo

    main_ppo.main(_rl_job(launch, _rl_config, {}, megatron=megatron))


def train_fully_async(launch: Launch) -> None:
    from verl.experimental.fully_async_policy import fully_async_main

    training = launch.job.training
    steps = sum(not row.validation for row in launch.job.rows) * training.epochs // training.batch
    settings = {
        "actor_rollout_ref.hybrid_engine": False,
        "actor_rollout_ref.rollout.multi_turn.enable": True,  # or it replaces each row's agent_name
        "algorithm.rollout_correction.bypass_mode": False,  # our engine's log-probs are made up
        "async_training.trigger_parameter_sync_step": 1,
        "data.train_batch_size": 0,  # it trains on one mini-batch at a time
        "rollout.n_gpus_per_node": 1,
        "rollout.total_rollout_steps": None,
        "trainer.test_freq": steps if launch.validation_files else -1,
    }
    fully_async_main.main(_rl_job(launch, _fully_async_config, settings, megatron=False))


@cache
def _fully_async_config(*overrides: str) -> Any:
    from hydra import compose, initialize_config_dir

    folder = config_folder().parents[1] / "experimental" / "fully_async_policy" / "config"
    with initialize_config_dir(str(folder), version_base=None):
        return compose("fully_async_ppo_trainer", list(overrides))


def _rl_job(launch: Launch, compose: Any, own: dict[str, Any], *, megatron: bool) -> Any:
    """Return the configuration of an RL job, and put in place the stand-ins that it needs."""
    job, megatron = launch.job, megatron or MEGATRON in launch.job.training.overrides
    has_tools = any(map(tool_replies, job.rows))
    settings = rl_settings(launch, megatron=megatron) | {
        "data.train_files": launch.train_files,
        "data.val_files": launch.validation_files or launch.train_files,  # it insists on some
        "data.image_patch_size": launch.processor.patch,  # as VERL's examples set it
        "actor_rollout_ref.rollout.multi_turn.tool_config_path": tool_file() if has_tools else None,
    }
    forced = *rl_overrides(megatron=megatron), *_REWARD
    config = job_config(compose, forced, settings | own, job.training.overrides)
    if most := job.training.max_pixels:
        least = launch.processor.min_pixels  # Transformers takes the two only together
        config.data.mm_processor_kwargs = {"min_pixels": least, "max_pixels": most}
    if job.limit is not None:
        config.data.filter_overlong_prompts = True
    with installing_stand_ins():
        if megatron:
            _set_up_megatron()
        if job.trainer and job.trainer.is_asynchronous:
            _set_up_own_servers()
        if job.trainer and "teacher" in job.trainer.training:
            _set_up_teacher(config.distillation, launch.model)
    return config


def _set_up_megatron() -> None:
    from pixelproof.simulator import megatron_bridge

    megatron_bridge.install()
    from verl.utils.megatron import optimizer

    optimizer.get_megatron_optimizer_native = megatron_bridge.Optimizer


def _set_up_own_servers() -> None:
    from pixelproof.frameworks.verl.stand_ins import weight_transfer
    from pixelproof.simulator import clock, ray_node

    weight_transfer.install()
    clock.hurry_asyncio()
    ray_node.add_gpus(1)


def _set_up_teacher(distillation: Any, model: str) -> None:
    """Give the teacher one GPU, and the student's own weights."""
    from pixelproof.simulator import ray_node

    ray_node.add_gpus(1)
    distillation.nnodes = distillation.n_gpus_per_node = 1
    teacher = distillation.teacher_models.teacher_model
    teacher.model_path, teacher.inference.tensor_model_parallel_size = model, 1


def fine_tune(launch: Launch) -> None:
    from pixelproof.simulator.ranks import torchrun

    training = launch.job.training
    settings = {
        **stopping(launch),
        **(
            {} if training.stops else {"checkpoint.save_contents": []}
        ),  # it always saves at its end
        "data.train_files": launch.train_files,
        "data.val_files": None if launch.stop else launch.validation_files or None,
        "data.train_batch_size": training.batch,
        "data.max_length": launch.processor.ample_length(launch.job),
        "data.use_dynamic_bsz": not training.micro_batch,
        "data.micro_batch_size_per_gpu": training.micro_batch or 1,
        "data.max_token_len_per_gpu": token_budget(launch),
        "model.path": launch.model,
        "model.use_remove_padding": training.packed,
        "engine.strategy": strategy_of(launch),
        "trainer.total_epochs": training.epochs,
    }
    config = job_config(_sft_config, _SFT_OVERRIDES, settings, training.overrides)
    torchrun(partial(_on_rank, config), training.ranks)


def _on_rank(config: object) -> None:
    from verl.trainer import sft_trainer

    sft_trainer.main(config)
