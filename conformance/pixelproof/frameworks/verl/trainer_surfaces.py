"""The surfaces that run a whole job: VERL's default RL trainer, and its SFT trainer."""

from functools import partial

from pixelproof import QWEN2_5_VL, Grid, Limit, Surface
from pixelproof.api.scenario import Training
from pixelproof.api.tensors import Needs
from pixelproof.api.trainer import Trainer
from pixelproof.frameworks.qwen_video import qwen_video
from pixelproof.frameworks.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.frameworks.verl import start_job
from pixelproof.frameworks.verl.agent_loop import loop_record
from pixelproof.frameworks.verl.declarations import (
    AGENT_LOOP,
    AGENT_LOOP_NEEDS,
    CLIPS,
    FETCH_IMAGE,
    FETCHED,
    HAS_QWEN3,
    HAS_QWEN3_5,
    POSITIONS,
    SFT_DATASET,
    on_grid,
)
from pixelproof.frameworks.verl.features import has_server_manager, sft_takes_frame_lists
from pixelproof.frameworks.verl.job_settings import EVEN_SHARES
from pixelproof.frameworks.verl.sft_dataset import sft_record
from pixelproof.processors.qwen import SMALL_QWEN3_5, SMALL_QWEN3_VL, Qwen
from pixelproof.simulator.trainer_call import trainer_call

FORMS = ("path", "uri", "bytes")
EVEN_BATCHES = Limit(
    "uneven-mini-batches|uneven-workers",
    "before 0.9, the mini-batch and the workers must divide the batch",
    versions="<0.9",
)


def _rl_trainer(name: str, model: str, processor: Qwen, grid: Grid, *jobs: str) -> Surface:
    record = partial(loop_record, inline=False)
    uses = *AGENT_LOOP, "length filter", "ToolAgentLoop", "fetch_video", "main_ppo", model
    return Surface(
        name=name,
        layer="trainer",
        api=f"verl.trainer.main_ppo with {model}",
        connect=partial(trainer_call, start_job.load, start_job.train, processor, record),
        uses=(*uses, POSITIONS) if processor is QWEN2_5_VL else uses,
        versions=">=0.8",
        holds=has_server_manager,
        needs=AGENT_LOOP_NEEDS,
        only_beside=(HAS_QWEN3_5 if processor is SMALL_QWEN3_5 else HAS_QWEN3,),
        forms=(*FORMS, "hf-bytes"),
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        chat=("messages", "tools"),
        video=qwen_video(grid),
        limits=(*FETCHED, *CLIPS, *EVEN_SHARES, EVEN_BATCHES),
        resizes=on_grid((*FORMS, "hf-bytes"), grid),
        processor=processor,
        model_needs=Needs(clip_metadata=True),
        overlong="drops",
        rollout=True,
        trainer=Trainer(
            settings=Training.__struct_fields__,
            training=("server", "reward", "update"),
            validation=("server", "reward"),
            jobs=jobs,
            filters=True,
            pads_validation=True,
        ),
    )


def _sft_trainer(name: str, model: str, processor: Qwen, grid: Grid, *jobs: str) -> Surface:
    record = partial(sft_record, inline=False)
    return Surface(
        name=name,
        layer="trainer",
        api=f"verl.trainer.sft_trainer with {model}",
        connect=partial(trainer_call, start_job.load, start_job.fine_tune, processor, record),
        uses=(*SFT_DATASET, "SFTTensorCollator", "fetch_video", "sft_trainer", model),
        versions=">=0.7.1",
        holds=sft_takes_frame_lists,
        needs=AGENT_LOOP_NEEDS,
        only_beside=(HAS_QWEN3,),
        forms=FORMS,
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        chat=("messages",),
        video=qwen_video(grid),
        limits=(*FETCHED, *CLIPS, *EVEN_SHARES),
        resizes=on_grid(FORMS, grid),
        processor=processor,
        trainer=Trainer(
            settings=("batch", "micro_batch", "ranks", "epochs", "packed", "same_text"),
            training=("update",),
            validation=("forward",),
            jobs=jobs,
        ),
    )


_QWEN2_5 = "Qwen2.5-VL", QWEN2_5_VL, QWEN_GRID
_QWEN3 = "Qwen3-VL", SMALL_QWEN3_VL, QWEN3_GRID
_QWEN3_5 = "Qwen3.5", SMALL_QWEN3_5, QWEN3_GRID
# Most of a job is the same for all models, so they share the standard jobs out.
TRAINER_SURFACES = (
    _rl_trainer("trainer", *_QWEN2_5, "static", "media", "uneven"),
    _rl_trainer("trainer-qwen3", *_QWEN3, "steps", "media", "uneven", "bad-rows", "equal-lengths"),
    _rl_trainer("trainer-qwen3.5", *_QWEN3_5, "media", "media-ranks"),
    _sft_trainer("sft-trainer", *_QWEN2_5, "steps", "media"),
    _sft_trainer("sft-trainer-qwen3", *_QWEN3, "static"),
)
