"""The surfaces that run a whole job: VERL's default RL trainer, and its SFT trainer."""

from functools import partial

from pixelproof import QWEN2_5_VL, Limit, Surface
from pixelproof.api.scenario import Training
from pixelproof.api.tensors import Needs
from pixelproof.api.trainer import Trainer
from pixelproof.frameworks.qwen_video import qwen_video
from pixelproof.frameworks.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.frameworks.verl.agent_loop import loop_record
from pixelproof.frameworks.verl.declarations import (
    AGENT_LOOP,
    AGENT_LOOP_NEEDS,
    CLIPS,
    HAS_QWEN3,
    HAS_QWEN3_5,
    POSITIONS,
    SFT_DATASET,
    fetched,
)
from pixelproof.frameworks.verl.features import has_server_manager, sft_takes_frame_lists
from pixelproof.frameworks.verl.job_settings import EVEN_SHARES
from pixelproof.frameworks.verl.sft_dataset import sft_record
from pixelproof.processors.qwen import SMALL_QWEN3_5, SMALL_QWEN3_VL
from pixelproof.simulator.trainer_call import trainer_call

JOBS = "pixelproof.frameworks.verl.start_job"
FORMS = ("path", "uri", "bytes")
MODELS = (
    ("", "Qwen2.5-VL", QWEN2_5_VL, QWEN_GRID),
    ("-qwen3", "Qwen3-VL", SMALL_QWEN3_VL, QWEN3_GRID),
    ("-qwen3.5", "Qwen3.5", SMALL_QWEN3_5, QWEN3_GRID),
)
# Most of a job is the same for all models, so they share the standard jobs out.
RL_JOBS = {
    "Qwen2.5-VL": ("static", "media", "uneven"),
    "Qwen3-VL": ("steps", "media", "uneven", "bad-rows", "equal-lengths"),
    "Qwen3.5": ("media", "media-ranks"),
}
SFT_JOBS = {"Qwen2.5-VL": ("steps", "media"), "Qwen3-VL": ("static",)}
RL_TRAINER = (*AGENT_LOOP, "length filter", "ToolAgentLoop", "fetch_video", "main_ppo")
EVEN_BATCHES = Limit(
    "uneven-mini-batches|uneven-workers",
    "before 0.9, the mini-batch and the workers must divide the batch",
    versions="<0.9",
)

RL_TRAINERS = tuple(
    Surface(
        name=f"trainer{suffix}",
        layer="trainer",
        api=f"verl.trainer.main_ppo with {model}",
        connect=partial(trainer_call, JOBS, "train", processor, partial(loop_record, inline=False)),
        versions=">=0.8",
        holds=has_server_manager,
        needs=AGENT_LOOP_NEEDS,
        only_beside=(HAS_QWEN3_5 if model == "Qwen3.5" else HAS_QWEN3,),
        trainer=Trainer(
            settings=Training.__struct_fields__,
            training=("server", "reward", "update"),
            validation=("server", "reward"),
            jobs=RL_JOBS[model],
            filters=True,
            pads_validation=True,
        ),
        containers=("parquet",),
        processor=processor,
        video=qwen_video(grid),
        chat=("messages", "tools"),
        overlong="drops",
        rollout=True,
        model_needs=Needs(clip_metadata=True),
        effort=0.2,
        patience=4,
        uses=(*RL_TRAINER, model, *([POSITIONS] if processor is QWEN2_5_VL else [])),
        **fetched((*FORMS, "hf-bytes"), grid, limits=(*CLIPS, *EVEN_SHARES, EVEN_BATCHES)),
    )
    for suffix, model, processor, grid in MODELS
)
SFT_TRAINERS = tuple(
    Surface(
        name=f"sft-trainer{suffix}",
        layer="trainer",
        api=f"verl.trainer.sft_trainer with {model}",
        connect=partial(
            trainer_call, JOBS, "fine_tune", processor, partial(sft_record, inline=False)
        ),
        versions=">=0.7.1",
        holds=sft_takes_frame_lists,
        needs=AGENT_LOOP_NEEDS,
        only_beside=(HAS_QWEN3,),
        trainer=Trainer(
            settings=("batch", "micro_batch", "ranks", "epochs", "packed", "same_text"),
            training=("update",),
            validation=("forward",),
            jobs=SFT_JOBS[model],
        ),
        containers=("parquet",),
        processor=processor,
        video=qwen_video(grid),
        chat=("messages",),
        effort=0.2,
        patience=4,
        uses=(*SFT_DATASET, "SFTTensorCollator", "fetch_video", "sft_trainer", model),
        **fetched(FORMS, grid, limits=(*CLIPS, *EVEN_SHARES)),
    )
    for suffix, model, processor, grid in MODELS
    if model in SFT_JOBS
)
