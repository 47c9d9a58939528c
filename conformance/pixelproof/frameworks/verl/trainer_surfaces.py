"""The surfaces that run a whole job: VERL's RL trainers, and its SFT trainer."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from pixelproof import QWEN2_5_VL, Limit, Surface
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
from pixelproof.frameworks.verl.overrides import (
    EFFECTS,
    MEGATRON_OPTIONS,
    RL_OPTIONS,
    SFT_OPTIONS,
)
from pixelproof.frameworks.verl.sft_dataset import sft_record
from pixelproof.processors.qwen import SMALL_QWEN3_5, SMALL_QWEN3_VL
from pixelproof.simulator.trainer_call import Launch, trainer_call

FORMS = ("path", "uri", "bytes")
_UNEVEN = "uneven-mini-batches|uneven-workers"
_EVEN_BATCHES = "the mini-batch and the workers must divide the batch"
RL_LIMITS = (
    Limit(_UNEVEN, f"before 0.9, {_EVEN_BATCHES}", versions="<0.9"),
    Limit(f"{_UNEVEN} set:use_v1=false", f"in the older trainer, {_EVEN_BATCHES}"),
    Limit(
        "set:trainer_mode=colocate_async|set:trainer_mode=separate_async",
        "main_ppo is asynchronous from 0.9 on",
        versions="<0.9",
    ),
    Limit("video bounded-clips", "the models differ in whether that bound holds for frames"),
    Limit("bad set:filter_overlong_prompts=true", "the filter would leave the one batch short"),
)
RL = Trainer(
    settings=Training.__struct_fields__,
    training=("server", "reward", "update"),
    validation=("server", "reward"),
    jobs=(),
    options=RL_OPTIONS,
    effects=EFFECTS,
    filters=True,
    pads_validation=True,
)
_SFT = Trainer(
    settings=("batch", "micro_batch", "ranks", "epochs", "packed", "same_text", "stops"),
    training=("update",),
    validation=("forward",),
    jobs=(),
    options=SFT_OPTIONS,
    effects=EFFECTS,
)
_MODELS = {
    "Qwen2.5-VL": (QWEN2_5_VL, QWEN_GRID, HAS_QWEN3),
    "Qwen3-VL": (SMALL_QWEN3_VL, QWEN3_GRID, HAS_QWEN3),
    "Qwen3.5": (SMALL_QWEN3_5, QWEN3_GRID, HAS_QWEN3_5),
}


def _for_model(model: str, trainer: Trainer) -> Trainer:
    """Ulysses splits Qwen3.5 only with flash-linear-attention, which needs a GPU."""
    if model != "Qwen3.5":
        return trainer
    options = {name: o for name, o in trainer.options.items() if name != "sequence-parallel"}
    return replace(trainer, options=options)


def _rl_trainer(
    name: str,
    model: str,
    jobs: tuple[str, ...],
    trainer: Trainer = RL,
    start: Callable[[Launch], None] = start_job.train,
) -> Surface:
    processor, grid, requirement = _MODELS[model]
    record = partial(loop_record, inline=False)
    uses = *AGENT_LOOP, "length filter", "ToolAgentLoop", "fetch_video", "main_ppo", model
    return Surface(
        name=name,
        layer="trainer",
        api=f"verl.trainer.main_ppo with {model}",
        connect=partial(trainer_call, start_job.load, start, processor, record),
        uses=(*uses, POSITIONS) if processor is QWEN2_5_VL else uses,
        versions=">=0.8",
        holds=has_server_manager,
        needs=AGENT_LOOP_NEEDS,
        only_beside=(requirement,),
        forms=(*FORMS, "hf-bytes"),
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        further_columns=True,
        chat=("messages", "tools"),
        video=qwen_video(grid),
        limits=(*FETCHED, *CLIPS, *EVEN_SHARES, *RL_LIMITS),
        resizes=on_grid((*FORMS, "hf-bytes"), grid),
        processor=processor,
        model_needs=Needs(clip_metadata=True),
        overlong="drops",
        rollout=True,
        trainer=_for_model(model, replace(trainer, jobs=jobs)),
    )


def _sft_trainer(name: str, model: str, jobs: tuple[str, ...]) -> Surface:
    processor, grid, requirement = _MODELS[model]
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
        only_beside=(requirement,),
        forms=FORMS,
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        further_columns=True,
        chat=("messages",),
        video=qwen_video(grid),
        limits=(*FETCHED, *CLIPS, *EVEN_SHARES),
        resizes=on_grid(FORMS, grid),
        processor=processor,
        trainer=_for_model(model, replace(_SFT, jobs=jobs)),
    )


def _without(settings: Iterable[str], *names: str) -> tuple[str, ...]:
    return tuple(name for name in settings if name not in names)


_MEGATRON = _rl_trainer(
    "trainer-megatron",
    "Qwen3-VL",
    ("tensor-parallel", "sequence-parallel", "static"),
    replace(RL, settings=_without(RL.settings, "stops"), options=MEGATRON_OPTIONS),
    partial(start_job.train, megatron=True),
)
_FULLY_ASYNC = _rl_trainer(
    "trainer-fully-async",
    "Qwen3-VL",
    ("asynchronous",),
    replace(
        RL,
        settings=_without(RL.settings, "stops", "mini_batch"),
        options={name: RL_OPTIONS[name] for name in ("fused", "sequence-parallel", "teacher")},
        is_asynchronous=True,
    ),
    start_job.train_fully_async,
)
# Most of a job is the same for all models, so they share the standard jobs out.
TRAINER_SURFACES = (
    _rl_trainer(
        "trainer",
        "Qwen2.5-VL",
        ("static", "media", "resumed-within-epoch", "sequence-parallel", "asynchronous"),
    ),
    _rl_trainer(
        "trainer-qwen3",
        "Qwen3-VL",
        (
            *("steps", "media", "uneven", "bad-rows", "equal-lengths"),
            *("resumed-after-epoch", "sequence-parallel"),
        ),
    ),
    _rl_trainer("trainer-qwen3.5", "Qwen3.5", ("media", "media-ranks")),
    replace(
        _MEGATRON,
        api="verl.trainer.main_ppo with Qwen3-VL, on Megatron",
        versions=">=0.9",
        holds=None,
        needs=(*AGENT_LOOP_NEEDS, "megatron-core>=0.18"),
        platforms=("linux",),
        platform_reason="megatron-core is for Linux",
    ),
    replace(
        _FULLY_ASYNC,
        api="verl.experimental.fully_async_policy.fully_async_main with Qwen3-VL",
        versions=">=0.9",
        holds=None,
        overlong="",
    ),
    _sft_trainer("sft-trainer", "Qwen2.5-VL", ("steps", "media", "resumed-within-epoch")),
    _sft_trainer("sft-trainer-qwen3", "Qwen3-VL", ("static", "sequence-parallel")),
    _sft_trainer("sft-trainer-qwen3.5", "Qwen3.5", ()),
)
