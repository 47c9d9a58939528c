"""Agent Lightning: from a dataset to the agent, and from its turns to the training batch."""

import inspect
from dataclasses import replace
from functools import partial

from pixelproof import CLIP, QWEN2_5_VL, QWEN3_VL, Limit, Surface, Target
from pixelproof.processors.clip import UNRESIZED_CLIP
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.targets.agentlightning.batches import through_server, train_batch
from pixelproof.targets.agentlightning.datasets import agent_task, load_pil_image, loaded_dataset
from pixelproof.targets.agentlightning.formats import FORMATS

URLS = ("data-url", "uri", "http")
BRANCHES = "_load_pil_image has a branch for data:, file:// and http(s) URLs"
RETRY = Limit(
    "repeated-turn text-only", "the server takes a repeated request for a retry", advisory=True
)
ONE_SIZE_IN_A_ROW = Limit("row-mixed-sizes", "CLIP without resizing stacks the images of a row")
ADAPTER = "RolloutAdapter.get_train_data_batch"
SERVER = "the server's events, then get_train_data_batch"


def trains_on_images() -> bool:
    """Whether a checkout's adapter knows of images, though it may still say 1.0.1."""
    from agentlightning.verl import rollout_adapter

    return "multi_modal_inputs" in inspect.getsource(rollout_adapter)


LOAD_IMAGE = Surface(
    name="load-image",
    layer="loader",
    api="agentlightning.verl.rollout_adapter._load_pil_image",
    connect=load_pil_image,
    forms=URLS,
    claim=BRANCHES,
    versions=">=1.0.2",
    effort=2,
    reached_by=("batch-clip", "batch-qwen"),
    uses=("_load_pil_image",),
)
LOADED_DATASET = Surface(
    name="loaded-dataset",
    layer="dataset",
    api="agentlightning.verl.dataset.LoadedDataset",
    connect=loaded_dataset,
    forms=("bytes", "path"),
    claim="it takes any sequence of dicts, and hands each to the agent",
    limits=(
        Limit(
            "first-row-text-only any:blank:absent",
            "rows with different keys are not claimed",
            advisory=True,
        ),
        Limit("undecodable", "Arrow holds only valid Unicode"),
    ),
)
AGENT_TASK = replace(
    LOADED_DATASET,
    name="agent-task",
    api="LoadedDataset, collate_fn, _create_rollouts, and the task that the server hands out",
    connect=agent_task,
    forms=("path", "data-url", "bytes"),
    effort=0.5,
    crowd=32,
)

BATCH_CLIP = Surface(
    name="batch-clip",
    layer="batch",
    api=f"{ADAPTER} with a CLIP processor",
    connect=partial(train_batch, UNRESIZED_CLIP),
    forms=URLS,
    claim=BRANCHES,
    versions=">=1.0.2",
    holds=trains_on_images,
    limits=(ONE_SIZE_IN_A_ROW,),
    effort=0.6,
    uses=("_load_pil_image", "CLIPImageProcessor"),
    processor=UNRESIZED_CLIP,
    chat=("messages",),
    overlong="drops",
    without_sweeps=("huge",),
)
BATCH_QWEN = replace(
    BATCH_CLIP,
    name="batch-qwen",
    api=f"{ADAPTER} with a Qwen2.5-VL processor",
    connect=partial(train_batch, QWEN2_5_VL),
    limits=(QWEN_ASPECT,),
    uses=("_load_pil_image",),
    processor=QWEN2_5_VL,
    without_sweeps=(),
)
BATCH_QWEN3 = replace(
    BATCH_QWEN,
    name="batch-qwen3",
    api=f"{ADAPTER} with a Qwen3-VL processor",
    connect=partial(train_batch, QWEN3_VL),
    forms=URLS[:1],
    effort=0.3,
    crowd=16,
    processor=QWEN3_VL,
    needs=("transformers>=4.57",),
    without_sweeps=("names", "looks", "huge"),
)
SERVER_CLIP = replace(
    BATCH_CLIP,
    name="server-clip",
    api=f"{SERVER} with a CLIP processor",
    connect=partial(through_server, CLIP),
    limits=(RETRY,),
    effort=0.25,
    crowd=16,
    uses=(*BATCH_CLIP.uses, "server"),
    processor=CLIP,
    chat=("messages", "agents"),
    overlong="",
    without_sweeps=("names", "huge", "forms"),
)
SERVER_QWEN = replace(
    SERVER_CLIP,
    name="server-qwen",
    api=f"{SERVER} with a Qwen2.5-VL processor",
    connect=partial(through_server, QWEN2_5_VL),
    versions="",
    limits=(QWEN_ASPECT, RETRY),
    crowd=32,
    uses=(*BATCH_QWEN.uses, "server"),
    processor=QWEN2_5_VL,
    without_sweeps=("huge", "forms"),
)

TARGET = Target(
    name="agentlightning",
    module="agentlightning",
    requires=("verl",),
    formats=FORMATS,
    releases=("1.0.1", "1.0.2"),
    surfaces=(
        *(LOAD_IMAGE, LOADED_DATASET, AGENT_TASK),
        *(BATCH_CLIP, BATCH_QWEN, BATCH_QWEN3, SERVER_CLIP, SERVER_QWEN),
    ),
)
