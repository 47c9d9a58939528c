"""Where UniRL's jobs are started: the `main` of each trainer, in a job's own process.

The package has no recipes, so these are written here, after those in UniRL's `examples/`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pixelproof.api.resize import Resize
from pixelproof.frameworks.unirl.receivers import CANVAS, FRAMES
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins
from pixelproof.simulator.launch_command import configured, job_config
from pixelproof.simulator.trainer_call import Launch
from pixelproof.simulator.weights import TOP_K

Recipe = dict[str, Any]
_MODELS = "qwen_vl", "wan22_v2v", "flux2_klein", "qwen_image_edit_plus", "bagel", "hunyuan_image3"
_NEVER = 10**6  # an interval at which only the evaluation before training runs


def load() -> None:
    with installing_stand_ins():
        from pixelproof.frameworks.unirl.stand_ins import roles  # noqa: F401
    import_ahead(
        *(f"unirl.models.{model}.pipeline" for model in _MODELS),
        *("unirl.train.stack", "unirl.train_ar", "unirl.train_diffusion"),
        *("unirl.algorithms.flowgrpo", f"{__package__}.stand_ins.bagel", "peft"),
    )


def _part(name: str, /, **settings: Any) -> Recipe:
    return {"_target_": f"unirl.{name}", **settings}


def _class(name: str) -> Recipe:
    return {"_target_": "hydra.utils.get_class", "path": f"unirl.{name}"}


_CONDITIONS = _class("models.qwen_vl.conditions.QwenVLARConditions")


def _stand_in(name: str, /, **settings: Any) -> Recipe:
    return {"_target_": f"{__package__}.stand_ins.roles.{name}", **settings}


def _run(
    main: Callable[[Any], None],
    launch: Launch,
    recipe: Recipe,
    changes: Mapping[str, Any] | None = None,
) -> None:
    import torch
    from omegaconf import OmegaConf

    ranks = launch.job.training.ranks
    shared = {
        "num_devices": ranks,
        "devices_per_node": ranks,
        "logging": {"report_to_wandb": False},
        "eval_interval": _NEVER if launch.validation_files else 0,
    }
    config = configured(OmegaConf.create(shared | recipe), changes or {})
    torch.manual_seed(0)
    main(job_config(partial(_composed, config), (), {}, launch.job.training.overrides))


def _composed(recipe: Any, *overrides: str) -> Any:
    from hydra import compose, initialize
    from hydra.core.config_store import ConfigStore

    ConfigStore.instance().store("recipe", recipe)
    with initialize(version_base=None):
        return compose("recipe", list(overrides))


def _steps(launch: Launch) -> int:
    training, rows = launch.job.training, sum(not row.validation for row in launch.job.rows)
    return rows // training.batch * training.epochs


def _qwen_vl(launch: Launch) -> Recipe:
    model = _part(
        "models.qwen_vl.config.QwenVLPipelineConfig",
        pretrained_model_ckpt_path=launch.model,
        model_precision="fp32",
        min_pixels=launch.processor.min_pixels,
        max_pixels=launch.processor.max_pixels,
    )
    return _training(launch, "Qwen2_5_VLDecoderLayer") | {
        "bundle": _part("models.qwen_vl.bundle.QwenVLBundle.from_config", config=model),
        "pipeline": _part("models.qwen_vl.pipeline.QwenVLPipeline.from_bundle"),
    }


def _training(launch: Launch, block: str) -> Recipe:
    """Return the roles that train, in float32 and with a learning rate of 0."""
    training = launch.job.training
    adam = {"adam_beta1": 0.9, "adam_beta2": 0.999, "adam_epsilon": 1e-8, "weight_decay": 0.0}
    return {
        "batch_size": training.batch,
        "backend": _part(
            "train.backend.fsdp.FSDPBackend",
            block_class_names=[block],
            trainable_attr="transformer",
            fsdp_cfg=_part("train.configs.FSDPConfig", param_dtype="fp32"),
            optimizer_cfg=_part("train.backend.base.OptimizerConfig", learning_rate=0.0, **adam),
            scheduler_cfg=_part(
                "train.backend.base.LrSchedulerConfig",
                type="constant",
                warmup_steps=0,
                total_steps=_NEVER,
            ),
        ),
        "stack": _part(
            "train.stack.TrainStack",
            micro_batch_size=training.micro_batch or _NEVER,
            num_updates_per_batch=training.batch // training.mini_batch,
            max_grad_norm=1.0,
        ),
    }


def _prompts(launch: Launch, batch: int) -> Recipe:
    validation = next(iter(launch.validation_files), None)
    training = next(iter(launch.train_files), validation)
    run = {"data_path": training, "eval_data_path": validation, "seed": 1}
    arguments = {"run": run, "algorithm": {"prompts_per_rollout": batch}}
    return _part("data.data_source.MultimodalRLDataSource", args=arguments)


def _reward(name: str, input_kind: str) -> Recipe:
    backend = _stand_in(name, input_kind=input_kind)
    return _part("reward.service.RewardService", backend=backend, truncated_reward="keep")


def train(launch: Launch) -> None:
    from unirl import train_ar

    training = launch.job.training
    recipe = {
        "num_rollouts": _steps(launch),
        "data_source": _prompts(launch, training.batch),
        "rollout": _part(
            "rollout.engine.trainside.engine.TrainsideRolloutEngine",
            stage_attrs=["ar"],
            forward_batch_size=training.micro_batch or None,
        ),
        "sampling": _part(
            "types.sampling.ARSamplingParams",
            samples_per_prompt=training.samples,
            temperature=1.0,
            top_p=1.0,
            top_k=TOP_K,
            max_new_tokens=4,
        ),
        "reward": _reward("Reward", "text"),
        "algorithm": _part(
            "algorithms.grpo.GRPO",
            clip_range=float(_NEVER),  # so that the update shows each token's ratio
            conditions_cls=_CONDITIONS,
            sampling_temperature=1.0,
        ),
        "eval_batch_size": training.validation_batch,
        "eval_num_prompts": len(launch.job.rows),
        "eval_samples_per_prompt": training.validation_samples,
    }
    _run(train_ar.main, launch, _qwen_vl(launch) | recipe)


def fine_tune(launch: Launch) -> None:
    from unirl import train_sft

    recipe = {
        "num_steps": _steps(launch),
        "data_source": _part(
            "data.sft.SupervisedDataSource",
            train_manifest_path=launch.train_files[0],
            eval_manifest_path=next(iter(launch.validation_files), None),
        ),
        "track_builder": _part("train.sft.track_builder.ARSupervisedTrackBuilder"),
        "algorithm": _part("algorithms.sft.SFT", conditions_cls=_CONDITIONS),
        "eval_batch_size": launch.job.training.validation_batch,
    }
    _run(train_sft.main, launch, _qwen_vl(launch) | recipe)


@dataclass(frozen=True, kw_only=True)
class DrawingModel:
    """What the recipes of `train_diffusion` differ in."""

    pipeline: str  # from `unirl.models` on
    conditions: str
    weights: str  # a bundle in `stand_ins`
    encoders: Mapping[str, Resize]  # those that get each image
    draws: str = "image"
    block: str = "Block"  # the class that FSDP shards
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the recipe, by dotted key


def train_to_draw(model: DrawingModel, launch: Launch) -> None:
    from unirl import train_diffusion

    from pixelproof.simulator.denoising import REPLAYED_STEPS, WATCHER

    training = launch.job.training
    recipe = {
        "num_rollouts": _steps(launch),
        "data_source": _prompts(launch, training.batch),
        "bundle": {"_target_": f"{__package__}.stand_ins.{model.weights}"},
        "pipeline": _part(f"models.{model.pipeline}"),
        "rollout": _part(
            "rollout.engine.trainside.engine.TrainsideRolloutEngine",
            forward_batch_size=training.micro_batch or None,
        ),
        "sampling": _part(
            "types.sampling.DiffusionSamplingParams",
            samples_per_prompt=training.samples,
            width=CANVAS[0],
            height=CANVAS[1],
            num_frames=FRAMES,
            num_inference_steps=REPLAYED_STEPS + 1,
            sde_indices=list(range(REPLAYED_STEPS)),
            eta=0.001,  # so that the last latents still say which picture they stand for
            guidance_scale=1.0,
        ),
        "reward": _reward("RewardOfDrawings", model.draws),
        "algorithm": _part(
            "algorithms.flowgrpo.FlowGRPO",
            params="${sampling}",
            conditions_cls=_class(f"models.{model.conditions}"),
        ),
        "eval_num_prompts": len(launch.job.rows),
        "eval_chunk_prompts": training.validation_batch,
        "eval_samples_per_prompt": training.validation_samples,
    }
    WATCHER.start(list(model.encoders))
    _run(train_diffusion.main, launch, _training(launch, model.block) | recipe, model.changes)


def _evaluation(launch: Launch) -> Recipe:
    """Return what the trainers of text and then an image have in common, for a job of no steps."""
    rows, batch = launch.job.rows, launch.job.training.validation_batch
    files = {row.id: row.images[0].value for row in rows}
    os.environ["DISABLE_DRIVER_XT"] = "1"  # the shape of the first noise is the model's
    return {
        "num_rollouts": 0,
        "batch_size": batch,
        "eval_num_prompts": len(rows),
        "data_source": _prompts(launch, 1),
        "rollout": _stand_in("DrawingEngine", files=files),
        "reward": _reward("Reward", "image"),
    }


_NO_MODEL = dict.fromkeys(
    ("bundle", "pipeline", "backend", "algorithm", "stack"), _stand_in("NoWeights")
)
_TEXT_THEN_IMAGE = {
    "ar": _part("types.sampling.ARSamplingParams", samples_per_prompt=1),
    "diffusion": _part("types.sampling.DiffusionSamplingParams", samples_per_prompt=1),
}


def evaluate_prompt_enhancer(launch: Launch) -> None:
    from unirl import train_pe

    recipe = {"sampling": _TEXT_THEN_IMAGE, "ar": _NO_MODEL, "diffusion": _NO_MODEL}
    _run(train_pe.main, launch, _evaluation(launch) | recipe)


def evaluate_unified_model(launch: Launch) -> None:
    from unirl import train_unified_model

    algorithms = dict.fromkeys(("ar", "image"), _stand_in("NoWeights"))
    recipe = {"sampling": _TEXT_THEN_IMAGE, "algorithm": algorithms}
    _run(train_unified_model.main, launch, _evaluation(launch) | _NO_MODEL | recipe)
