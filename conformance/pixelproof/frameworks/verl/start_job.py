"""Where VERL's jobs are started: `main_ppo.main` and `sft_trainer.main`, in a job's own process."""

from functools import partial
from typing import Any

from pixelproof.frameworks.verl.config import configured, tool_file, trainer_config
from pixelproof.frameworks.verl.job_settings import (
    IMPORTED_LATE,
    RL_OVERRIDES,
    VLLM_WRAPPER,
    rl_settings,
    strategy_of,
    token_budget,
)
from pixelproof.frameworks.verl.stand_ins import score
from pixelproof.simulator.answers import tool_replies
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins
from pixelproof.simulator.trainer_call import Launch


def load() -> None:
    """Import the trainers and compose their configurations, so that no job has to."""
    with installing_stand_ins():
        from pixelproof.frameworks.verl.stand_ins import device
        from pixelproof.simulator import vllm_package

        vllm_package.install()
        device.install()
    from verl.trainer import main_ppo, sft_trainer  # noqa: F401

    import_ahead(*IMPORTED_LATE, *VLLM_WRAPPER)
    _rl_config()
    _sft_config()


def _rl_config() -> Any:
    return trainer_config(
        "ppo_trainer",
        *RL_OVERRIDES,
        f"reward.custom_reward_function.path=pkg://{score.__name__}",
        f"reward.custom_reward_function.name={score.compute_score.__name__}",
        "++transfer_queue.backend.SimpleStorage.num_data_storage_units=2",
    )


def _sft_config() -> Any:
    return trainer_config(
        "sft_trainer_engine",
        "data.num_workers=0",
        "+model.override_config.attn_implementation=sdpa",
        "optim.lr=0",
        "engine.use_torch_compile=False",
        "+engine.mixed_precision.param_dtype=fp32",
        "checkpoint.save_contents=[]",
        "trainer.logger=[]",
        "trainer.device=cpu",
    )


def train(launch: Launch) -> None:
    from verl.trainer import main_ppo

    job = launch.job
    has_tools = any(map(tool_replies, job.rows))
    settings = {
        "data.train_files": launch.train_files,
        "data.val_files": launch.validation_files or launch.train_files,  # it insists on some
        "data.filter_overlong_prompts": job.limit is not None,
        "data.image_patch_size": launch.processor.patch,  # as VERL's examples set it
        "actor_rollout_ref.rollout.multi_turn.tool_config_path": tool_file() if has_tools else None,
    }
    main_ppo.main(configured(_rl_config(), rl_settings(launch) | settings))


def fine_tune(launch: Launch) -> None:
    from pixelproof.simulator.ranks import torchrun

    training = launch.job.training
    settings = {
        "data.train_files": launch.train_files,
        "data.val_files": launch.validation_files or None,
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
    torchrun(partial(_on_rank, configured(_sft_config(), settings)), training.ranks)


def _on_rank(config: object) -> None:
    from verl.trainer import sft_trainer

    sft_trainer.main(config)
