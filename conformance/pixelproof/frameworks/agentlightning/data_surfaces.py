"""The surfaces from a dataset to the agent, and from its turns to the training batch."""

from dataclasses import replace
from functools import partial

from pixelproof import CLIP, QWEN2_5_VL, QWEN3_VL, Limit, Surface
from pixelproof.api.tensors import Needs
from pixelproof.frameworks.agentlightning.batches import (
    through_engine,
    through_server,
    train_batch,
    trains_on_images,
)
from pixelproof.frameworks.agentlightning.datasets import agent_task, load_pil_image, loaded_dataset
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

BATCH = Surface(
    name="batch-qwen",
    layer="batch",
    api=f"{ADAPTER} with a Qwen2.5-VL processor",
    connect=partial(train_batch, QWEN2_5_VL),
    uses=("_load_pil_image", "get_rope_index"),
    versions=">=1.0.2",
    holds=trains_on_images,
    forms=URLS,
    claim=BRANCHES,
    chat=("messages",),
    limits=(QWEN_ASPECT,),
    processor=QWEN2_5_VL,
    overlong="drops",
)
THROUGH_SERVER = Surface(
    name="server-qwen",
    layer="batch",
    api=f"{SERVER} with a Qwen2.5-VL processor",
    connect=partial(through_server, QWEN2_5_VL),
    uses=("_load_pil_image", "server", "get_rope_index"),
    holds=trains_on_images,
    reached_by=("trainer",),
    forms=URLS,
    claim=BRANCHES,
    chat=("messages", "agents"),
    limits=(QWEN_ASPECT, RETRY),
    processor=QWEN2_5_VL,
)


def _beside_engine(engine: str, name: str) -> Surface:
    return replace(
        THROUGH_SERVER,
        name=f"server-{engine}",
        api=f"{SERVER}, beside what {name}'s own loader makes of each request",
        connect=partial(through_engine, QWEN2_5_VL, engine),
        uses=("_load_pil_image", "get_rope_index"),
        versions=">=1.0.2",
        only_beside=(engine,),
        forms=("data-url", "http"),
        chat=("messages",),
        limits=(QWEN_ASPECT,),
        rollout=True,
    )


DATA_SURFACES = (
    Surface(
        name="load-image",
        layer="loader",
        api="agentlightning.verl.rollout_adapter._load_pil_image",
        connect=load_pil_image,
        uses=("_load_pil_image",),
        versions=">=1.0.2",
        reached_by=("batch-clip", "batch-qwen"),
        forms=URLS,
        claim=BRANCHES,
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
        api="LoadedDataset, collate_fn, _create_rollouts, and the task that the server hands out",
        connect=agent_task,
        reached_by=("trainer",),
        forms=("path", "data-url", "bytes"),
        claim=ANY_DICTS,
        limits=DATASET_LIMITS,
    ),
    replace(
        BATCH,
        name="batch-clip",
        api=f"{ADAPTER} with a CLIP processor",
        connect=partial(train_batch, UNRESIZED_CLIP),
        uses=("_load_pil_image", "CLIPImageProcessor"),
        limits=(ONE_SIZE_IN_A_ROW,),
        processor=UNRESIZED_CLIP,
    ),
    replace(BATCH, model_needs=FOR_VERL),
    replace(
        BATCH,
        name="batch-qwen3",
        api=f"{ADAPTER} with a Qwen3-VL processor",
        connect=partial(train_batch, QWEN3_VL),
        uses=("_load_pil_image",),
        only_beside=("transformers>=4.57",),
        forms=("data-url",),
        processor=QWEN3_VL,
    ),
    replace(
        THROUGH_SERVER,
        name="server-clip",
        api=f"{SERVER} with a CLIP processor",
        connect=partial(through_server, CLIP),
        uses=("_load_pil_image", "CLIPImageProcessor", "server"),
        versions=">=1.0.2",
        limits=(RETRY,),
        processor=CLIP,
    ),
    THROUGH_SERVER,
    _beside_engine("vllm", "vLLM"),
    _beside_engine("sglang", "SGLang"),
)
