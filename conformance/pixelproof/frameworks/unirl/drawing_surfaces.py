"""The surfaces that run `train_diffusion` whole: one for each pipeline with an image or clip."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from pixelproof import CLIP, QWEN2_5_VL, Limit, Surface
from pixelproof.api.resize import Chain
from pixelproof.api.trainer import VAE, Effect, Option, Trainer
from pixelproof.api.video import FixedCount
from pixelproof.frameworks.unirl import start_job
from pixelproof.frameworks.unirl.model_surfaces import CLIPS
from pixelproof.frameworks.unirl.receivers import (
    BAGEL_INPUT,
    BAGEL_VIT,
    DRAWN_CLIP,
    DRAWN_IMAGE,
    EDIT_LATENTS,
    EDIT_PROMPT,
    EXACT,
    FRAMES,
    LANCZOS_TO_CANVAS,
    TEXT_ENCODER,
    TO_CANVAS,
    VISION,
)
from pixelproof.frameworks.unirl.start_job import DrawingModel
from pixelproof.frameworks.unirl.trainer_surfaces import (
    EFFECTS,
    EVEN_BATCHES,
    ONE_IMAGE_EACH,
    ONE_MANIFEST,
    image_record,
)
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.simulator.trainer_call import trainer_call

_LIMITS = (
    QWEN_ASPECT,
    ONE_MANIFEST,
    EVEN_BATCHES,
    *ONE_IMAGE_EACH,
    Limit("uneven-validation", "the ranks must divide each chunk of the evaluation"),
    Limit("many-clips", "a prompt has one clip"),
    Limit("mixed-clip-sizes", "a batch's clips are stretched to one size, as `videos` checks"),
)
_EFFECTS = (
    Effect(
        r"(eval_)?sampling\.(width|height|num_\w+|sde_\w+|eta|strength|scheduler.*)=.*|eval_eta=.*"
        r"|.*(dtype|precision|learning_rate)=.*",
        refusal="each job sets it, so that an encoding can be followed",
    ),
    Effect("eval_chunk_prompts=.*", takes="validation_batch"),
    *(effect for effect in EFFECTS if "loss" not in effect.waives),
)
_REPLAY_FIRST = "+algorithm.old_logp_source=replay"
_OPTIONS = {
    "guidance": Option(("sampling.guidance_scale=4",)),
    "replay-first": Option((_REPLAY_FIRST,)),
}
_IN_BATCHES = _OPTIONS | {
    "batched-replay": Option(("+pipeline.batch_replay_steps=True", _REPLAY_FIRST))
}
_FLOAT32 = {"pipeline.trajectory_precision": "fp32"}


def _drawing(
    name: str,
    model: DrawingModel,
    *limits: Limit,
    jobs: tuple[str, ...] = ("guided", "unguided", "repeats"),
    options: Mapping[str, Option] = _OPTIONS,
) -> Surface:
    drawn = DRAWN_IMAGE if model.draws == "image" else DRAWN_CLIP
    package, _, pipeline = model.pipeline.split(".")[:3]
    start = partial(start_job.train_to_draw, model)
    return Surface(
        name=name,
        layer="trainer",
        api=f"unirl.train_diffusion with {pipeline}",
        connect=partial(trainer_call, start_job.load, start, QWEN2_5_VL, image_record),
        uses=(package, "TextPromptDataset", "train_diffusion"),
        versions=">=0.2",
        needs=("ray",),
        forms=("path",),
        claim="its recipes for editing give each prompt a condition image or clip",
        containers=("jsonl",),
        relative_to="data",
        limits=(*_LIMITS, *limits),
        receivers={**model.encoders, drawn: Chain(model.encoders[VAE], TO_CANVAS)},
        trainer=Trainer(
            settings=(
                *("batch", "mini_batch", "micro_batch", "validation_batch"),
                *("samples", "validation_samples", "ranks", "epochs", "same_text"),
            ),
            training=("reward", "update"),
            validation=("reward",),
            jobs=jobs,
            options=options,
            effects=_EFFECTS,
        ),
    )


_WAN21 = DrawingModel(
    pipeline="wan21.pipeline.WAN21Pipeline",
    conditions="wan21.conditions.WAN21Conditions",
    weights="drawing.Wan21",
    encoders={VAE: TO_CANVAS, VISION: CLIP.resize},
    draws="video",
    changes=_FLOAT32,
)
_WAN22 = replace(_WAN21, pipeline="wan22.pipeline.WAN22Pipeline", weights="drawing.Wan22")
_WAN22_V2V = replace(
    _WAN21,
    pipeline="wan22_v2v.pipeline.WAN22V2VPipeline",
    weights="drawing.Wan22FromClips",
    encoders={VAE: TO_CANVAS},
    # It leaves out the first of these steps, and starts from the clip.
    changes=_FLOAT32 | {"sampling.num_inference_steps": 4, "pipeline.strength": 0.75},
)
_FLUX = DrawingModel(
    pipeline="flux2_klein.pipeline.Flux2KleinPipeline",
    conditions="flux2_klein.conditions.Flux2KleinConditions",
    weights="drawing.Flux",
    encoders={VAE: LANCZOS_TO_CANVAS},
    changes=_FLOAT32 | {"pipeline.qwen3_extraction_layers": [0]},
)
_QWEN_EDIT = DrawingModel(
    pipeline="qwen_image_edit_plus.pipeline.QwenImageEditPlusPipeline",
    conditions="qwen_image_edit_plus.conditions.QwenImageEditPlusConditions",
    weights="drawing.QwenImageEdit",
    encoders={VAE: EDIT_LATENTS, TEXT_ENCODER: EDIT_PROMPT},
    changes=_FLOAT32,
)
_BAGEL = DrawingModel(
    pipeline="bagel.pipeline.BagelPipeline",
    conditions="bagel.conditions.BagelDiffusionConditions",
    weights="bagel.Bagel",
    encoders={VAE: Chain(BAGEL_INPUT, BAGEL_INPUT), VISION: BAGEL_VIT},
    block="Qwen2MoTDecoderLayer",
    changes={
        "pipeline.forward_batch_size": 4,
        "sampling._target_": "unirl.models.bagel.diffusion.BagelDiffusionParams",
        "backend.fsdp_cfg.root_wrap": False,
        "backend.fsdp_cfg.param_dtype": "bf16",
        "stack.micro_batch_size": 1,  # it replays one sample at a time
    },
)
_HUNYUAN = DrawingModel(
    pipeline="hunyuan_image3.pipeline.HunyuanImage3Pipeline.from_bundle",
    conditions="hunyuan_image3.conditions.HunyuanImage3DiffusionConditions",
    weights="hunyuan.Hunyuan",
    encoders={VAE: EXACT, VISION: EXACT},
    changes={
        "pipeline.config": {
            "_target_": "unirl.models.hunyuan_image3.config.HunyuanImage3PipelineConfig",
            "pretrained_model_ckpt_path": "",
            "trajectory_precision": "fp32",
        },
        "control.task": "it2i",
    },
)
DRAWING_SURFACES = (
    _drawing("wan21", _WAN21),
    _drawing("wan22", _WAN22),
    replace(
        _drawing("wan22-v2v", _WAN22_V2V, jobs=("guided", "unguided")),
        video=replace(CLIPS, files=FixedCount(FRAMES), stretches=False),
    ),
    _drawing("flux2-klein", _FLUX, options=_IN_BATCHES),
    _drawing(
        "qwen-image-edit",
        _QWEN_EDIT,
        # Mixed shapes on two ranks would end in unirl-edit-uneven-passes.
        jobs=("guided-on-one-rank", "unguided-on-two-ranks", "repeats"),
        options=_IN_BATCHES,
    ),
    _drawing("bagel-edit", _BAGEL),
    _drawing("hunyuan-edit", _HUNYUAN, Limit("over-2-samples", "it edits an image twice at most")),
)
