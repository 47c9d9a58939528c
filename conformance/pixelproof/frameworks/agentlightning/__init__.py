"""Agent Lightning: from a dataset to the agent, and from its turns to the training batch."""

from functools import partial
from typing import Any

from pixelproof import CLIP, QWEN2_5_VL, QWEN3_VL, Limit, Surface, Target
from pixelproof.api.tensors import Needs
from pixelproof.audit.readers.agentlightning import FORMATS
from pixelproof.frameworks.agentlightning.batches import (
    through_engine,
    through_server,
    train_batch,
    trains_on_images,
)
from pixelproof.frameworks.agentlightning.datasets import agent_task, load_pil_image, loaded_dataset
from pixelproof.frameworks.agentlightning.trainer_surfaces import TRAINER
from pixelproof.processors.clip_model import UNRESIZED_CLIP
from pixelproof.processors.qwen import QWEN_ASPECT

URLS = ("data-url", "uri", "http")
BRANCHES = "_load_pil_image has a branch for data:, file:// and http(s) URLs"
ANY_DICTS = "it takes any sequence of dicts, and hands each to the agent"
DATASET_LIMITS = (
    Limit(
        "first-row-text-only any:blank:absent",
        "rows with different keys are not claimed",
        advisory=True,
        kinds=("pixels-missing",),
    ),
    Limit("undecodable", "Arrow stores only valid Unicode"),
)
RETRY = Limit(
    "repeated-turn text-only",
    "the server takes a repeated request for a retry",
    advisory=True,
    kinds=("row-dropped",),
)
ONE_SIZE_IN_A_ROW = Limit("row-mixed-sizes", "CLIP without resizing stacks the images of a row")
FOR_VERL = Needs(position_rows=4)  # which VERL's forward of Qwen2.5-VL demands
ADAPTER = "RolloutAdapter.get_train_data_batch"
SERVER = "the server's events, then get_train_data_batch"


BATCH: dict[str, Any] = {"layer": "batch", "claim": BRANCHES, "holds": trains_on_images}
TARGET = Target(
    name="agentlightning",
    module="agentlightning",
    requires=("verl",),
    formats=FORMATS,
    releases=("1.0.1", "1.0.2"),
    surfaces=(
        Surface(
            name="load-image",
            layer="loader",
            api="agentlightning.verl.rollout_adapter._load_pil_image",
            connect=load_pil_image,
            versions=">=1.0.2",
            forms=URLS,
            claim=BRANCHES,
            effort=2,
            reached_by=("batch-clip", "batch-qwen"),
            uses=("_load_pil_image",),
        ),
        Surface(
            name="loaded-dataset",
            layer="dataset",
            api="agentlightning.verl.dataset.LoadedDataset",
            connect=loaded_dataset,
            forms=("bytes", "path"),
            claim=ANY_DICTS,
            limits=DATASET_LIMITS,
        ),
        Surface(
            name="agent-task",
            layer="dataset",
            api="LoadedDataset, collate_fn, _create_rollouts, "
            "and the task that the server hands out",
            connect=agent_task,
            reached_by=("trainer",),
            forms=("path", "data-url", "bytes"),
            claim=ANY_DICTS,
            limits=DATASET_LIMITS,
            effort=0.5,
            crowd=32,
        ),
        Surface(
            name="batch-clip",
            api=f"{ADAPTER} with a CLIP processor",
            connect=partial(train_batch, UNRESIZED_CLIP),
            versions=">=1.0.2",
            forms=URLS,
            processor=UNRESIZED_CLIP,
            chat=("messages",),
            overlong="drops",
            limits=(ONE_SIZE_IN_A_ROW,),
            effort=0.6,
            uses=("_load_pil_image", "CLIPImageProcessor"),
            without_sweeps=("huge",),
            **BATCH,
        ),
        Surface(
            name="batch-qwen",
            api=f"{ADAPTER} with a Qwen2.5-VL processor",
            connect=partial(train_batch, QWEN2_5_VL),
            versions=">=1.0.2",
            forms=URLS,
            processor=QWEN2_5_VL,
            model_needs=FOR_VERL,
            chat=("messages",),
            overlong="drops",
            limits=(QWEN_ASPECT,),
            effort=0.6,
            uses=("_load_pil_image", "get_rope_index"),
            **BATCH,
        ),
        Surface(
            name="batch-qwen3",
            api=f"{ADAPTER} with a Qwen3-VL processor",
            connect=partial(train_batch, QWEN3_VL),
            versions=">=1.0.2",
            only_beside=("transformers>=4.57",),
            forms=("data-url",),
            processor=QWEN3_VL,
            chat=("messages",),
            overlong="drops",
            limits=(QWEN_ASPECT,),
            effort=0.3,
            crowd=16,
            uses=("_load_pil_image",),
            without_sweeps=("names", "looks", "huge"),
            **BATCH,
        ),
        Surface(
            name="server-clip",
            api=f"{SERVER} with a CLIP processor",
            connect=partial(through_server, CLIP),
            reached_by=("trainer",),
            versions=">=1.0.2",
            forms=URLS,
            processor=CLIP,
            chat=("messages", "agents"),
            limits=(RETRY,),
            effort=0.25,
            crowd=16,
            uses=("_load_pil_image", "CLIPImageProcessor", "server"),
            without_sweeps=("names", "huge", "forms"),
            **BATCH,
        ),
        Surface(
            name="server-qwen",
            api=f"{SERVER} with a Qwen2.5-VL processor",
            connect=partial(through_server, QWEN2_5_VL),
            reached_by=("trainer",),
            forms=URLS,
            processor=QWEN2_5_VL,
            chat=("messages", "agents"),
            limits=(QWEN_ASPECT, RETRY),
            effort=0.25,
            crowd=32,
            uses=("_load_pil_image", "server", "get_rope_index"),
            without_sweeps=("huge", "forms"),
            **BATCH,
        ),
        *(
            Surface(
                name=f"server-{engine}",
                api=f"{SERVER}, beside what {name}'s own loader makes of each request",
                connect=partial(through_engine, QWEN2_5_VL, engine),
                reached_by=("trainer",),
                versions=">=1.0.2",
                only_beside=(engine,),
                forms=("data-url", "http"),
                processor=QWEN2_5_VL,
                chat=("messages",),
                rollout=True,
                limits=(QWEN_ASPECT,),
                effort=0.3,
                crowd=16,
                laws=("pixels", "rollout"),
                uses=("_load_pil_image", "get_rope_index"),
                without_sweeps=("names", "huge", "forms", "sizes", "batches", "layouts"),
                **BATCH,
            )
            for engine, name in (("vllm", "vLLM"), ("sglang", "SGLang"))
        ),
        TRAINER,
    ),
)
