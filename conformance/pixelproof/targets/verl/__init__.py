"""VERL: its loaders and datasets, the agent loop, and the batches on the way to the model."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

from pixelproof import QWEN2_5_VL, QWEN3_VL, Grid, Limit, Surface, Target
from pixelproof.model.scenario import OperationName
from pixelproof.model.surface import Sweep
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.targets.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.targets.verl.checkout import lacks_json_lines
from pixelproof.targets.verl.formats import FORMATS
from pixelproof.targets.verl.loop import agent_loop, queue_loop
from pixelproof.targets.verl.micro_batches import engine_micro_batches, proto_micro_batches
from pixelproof.targets.verl.proto import data_proto
from pixelproof.targets.verl.rl import data_loader, process_image, rlhf, rlhf_tokens, vision_info
from pixelproof.targets.verl.sft import sft_collator, sft_dataset, sft_micro_batches

REFERENCES = ("path", "relative", "uri", "data-url", "http")
STORED = (*REFERENCES, "bytes", "hf-bytes", "hf-path")
# The Image feature comes first, since it is the only form that every release can open.
TRAINED = ("hf-bytes", "path", "bytes")
FETCH_IMAGE = "image dicts go to qwen_vl_utils.fetch_image, which has a branch for each form"
JSON_LINES = Limit(
    "container:jsonl", "JSONL is read from 0.7.1 on", versions="<0.7.1", holds=lacks_json_lines
)
# VERL's SFT dataset opens only the images of its column. Content parts go to Transformers' own
# reader, which VERL does not document, and which in some releases is torchvision and not Pillow.
SFT_PARTS = (
    Limit(
        "inline family:uri|max-pixels|resize-to",
        "content parts go straight to the processor, which takes no file URI or resize option",
    ),
    Limit(
        "inline image not:format:PNG not:format:JPEG",
        "as a content part, only PNG and JPEG are claimed",
        advisory=True,
    ),
    Limit(
        "inline image not:mode:RGB|not:extra:none",
        "as a content part, only a plain RGB picture is claimed",
        advisory=True,
    ),
)
RL_DATASET = (
    "datasets.load_dataset",
    "datasets.Image.decode_example",
    "RLHFDataset",
    "process_image",
    "qwen-vl-utils",
)
SFT_DATASET = ("MultiTurnSFTDataset", "process_image", "qwen-vl-utils")
AGENT_LOOP_NEEDS = ("cachetools", "fastapi", "uvicorn")
QWEN3_NEEDS = "transformers>=4.57"
LOADING: tuple[Sweep, ...] = ("names", "paths", "looks", "huge", "data-files", "forms")
STAND_INS = "with stand-ins for the inference server and the reward worker"


def _fetched(
    forms: tuple[str, ...],
    grid: Grid = QWEN_GRID,
    unresized: tuple[str, ...] = (),
    limits: tuple[Limit, ...] = (),
) -> dict[str, Any]:
    """Return the fields of a surface whose images go through `fetch_image`."""
    # Before 0.7 a decoded image passes `fetch_image` by, and the processor resizes it instead.
    decoded = dict.fromkeys(
        ("hf-bytes", "hf-path"), replace(grid, by="processor", by_versions="<0.7")
    )
    return {
        "forms": forms,
        "resizes": {form: decoded.get(form, grid) for form in forms if form not in unresized},
        "claim": FETCH_IMAGE,
        "resize_options": True,
        "limits": (QWEN_ASPECT, JSON_LINES, *limits),
    }


PROCESS_IMAGE = Surface(
    name="process-image",
    layer="loader",
    api="verl.utils.dataset.vision_utils.process_image",
    connect=process_image,
    effort=0.6,
    uses=("process_image", "qwen-vl-utils"),
    **_fetched((*REFERENCES, "bytes", "pil"), unresized=("pil",)),
)
VISION_INFO = Surface(
    name="vision-info",
    layer="loader",
    api="RLHFDataset.process_vision_info",
    connect=partial(vision_info, "process_vision_info"),
    versions=">=0.7",
    effort=0.3,
    uses=("qwen-vl-utils",),
    without_sweeps=("huge", "forms"),
    **_fetched((*REFERENCES, "pil")),
)
MULTI_MODAL_INFO = replace(
    VISION_INFO,
    name="multi-modal-info",
    api="RLHFDataset.process_multi_modal_info",
    connect=partial(vision_info, "process_multi_modal_info"),
    versions=">=0.8",
)

RLHF = Surface(
    name="rlhf",
    layer="dataset",
    api="RLHFDataset, length filter off",
    connect=partial(rlhf, filter=False),
    containers=("parquet", "jsonl"),
    effort=0.5,
    uses=RL_DATASET,
    **_fetched(STORED),
)
RLHF_FILTER = replace(
    RLHF,
    name="rlhf-filter",
    api="RLHFDataset, length filter on",
    connect=partial(rlhf, filter=True),
    effort=0.3,
    crowd=32,
    without_sweeps=("huge", "data-files", "forms"),
)
RLHF_ROLLOUT = replace(
    RLHF_FILTER,
    name="rlhf-rollout",
    api="RLHFDataset, the multi_modal_data that rollouts get",
    connect=partial(rlhf, filter=False, rollout=True),
    versions="<0.7",
    **_fetched(STORED, unresized=("hf-bytes", "hf-path")),
)
RLHF_STRINGS = replace(
    RLHF_FILTER,
    name="rlhf-strings",
    api="RLHFDataset, images as plain strings",
    connect=partial(rlhf, filter=False, strings=True),
    versions=">=0.9",
    claim="_build_messages has a branch for str and os.PathLike",
    forms=REFERENCES,
    without_sweeps=("looks", "huge", "batches", "data-files", "forms"),
    resize_options=False,
)
DATA_LOADER = replace(
    RLHF,
    name="data-loader",
    layer="batch",
    api="RLHFDataset with two filter workers, DataLoader, collate_fn, DataProto",
    connect=data_loader,
    containers=("parquet",),
    effort=0,  # each call starts processes, which on Windows import verl anew
    patience=20,
    **_fetched(("path", "bytes")),
)
FORKED_LOADER = replace(
    DATA_LOADER,
    name="data-loader-fork",
    api="RLHFDataset in a DataLoader's forked worker",
    connect=partial(data_loader, "fork"),
    platforms=("linux",),
    **_fetched(TRAINED),
)
SPAWNED_LOADER = replace(
    FORKED_LOADER,
    name="data-loader-spawn",
    api="RLHFDataset in a DataLoader's spawned worker",
    connect=partial(data_loader, "spawn"),
    platforms=(),
)

# The surfaces from here on open their files by the same code as those above, so they leave
# the sweeps of loading to them.
RLHF_TOKENS = Surface(
    name="rlhf-tokens",
    layer="dataset",
    api="RLHFDataset with its length filter: input_ids, position_ids and the rollout's images",
    connect=rlhf_tokens,
    versions="<0.7",
    containers=("parquet",),
    effort=0.3,
    crowd=16,
    uses=RL_DATASET,
    processor=QWEN2_5_VL,
    chat=("messages",),
    overlong="drops",
    rollout=True,
    without_sweeps=LOADING,
    **_fetched(("path", "bytes")),
)
AGENT_LOOP = replace(
    RLHF_TOKENS,
    name="agent-loop",
    api=f"RLHFDataset, AgentLoopWorker.generate_sequences, {STAND_INS}",
    connect=partial(agent_loop, QWEN2_5_VL, "prompt"),
    versions=">=0.7",
    containers=("parquet", "jsonl"),
    uses=(*RL_DATASET, "AgentLoopWorker"),
    chat=("messages", "inline"),
    overlong="cuts",
    needs=AGENT_LOOP_NEEDS,
    without_sweeps=("names", "paths", "data-files", "forms"),
    **_fetched(TRAINED),
)
FILTERED_LOOP = replace(
    AGENT_LOOP,
    name="agent-loop-filter",
    api=f"RLHFDataset with its length filter, AgentLoopWorker, {STAND_INS}",
    connect=partial(agent_loop, QWEN2_5_VL, "filter"),
    containers=("parquet",),
    crowd=8,
    uses=(*AGENT_LOOP.uses, "length filter"),
    overlong="drops",
    without_sweeps=(*LOADING, "sizes", "batches"),
)
QWEN3_LOOP = replace(
    FILTERED_LOOP,
    name="agent-loop-qwen3",
    api=f"RLHFDataset with its length filter, AgentLoopWorker with Qwen3-VL, {STAND_INS}",
    connect=partial(agent_loop, QWEN3_VL, "filter"),
    processor=QWEN3_VL,
    needs=(*AGENT_LOOP_NEEDS, QWEN3_NEEDS),
    without_sweeps=(*LOADING, "batches"),
    **_fetched(TRAINED[:2], QWEN3_GRID),
)
TOOL_LOOP = replace(
    FILTERED_LOOP,
    name="tool-loop",
    api=f"RLHFDataset, AgentLoopWorker with ToolAgentLoop, {STAND_INS}, and for a user's tool",
    connect=partial(agent_loop, QWEN2_5_VL, "response"),
    uses=(*AGENT_LOOP.uses, "ToolAgentLoop"),
    chat=("messages", "tools"),
    overlong="cuts",
    without_sweeps=(*LOADING, "sizes", "batches"),
    **_fetched((*TRAINED, "uri")),
)
QUEUE_LOOP = replace(
    TOOL_LOOP,
    name="queue-loop",
    api=f"RLHFDataset, AgentLoopWorkerTQ, {STAND_INS}, and for a user's tool and the queue",
    connect=partial(queue_loop, QWEN2_5_VL),
    versions=">=0.9",
    overlong="",
    without_sweeps=(*LOADING, "sizes"),
    **_fetched(TRAINED[:2]),
)
PROTO_MICRO_BATCHES = replace(
    FILTERED_LOOP,
    name="dynamic-batch",
    api="AgentLoopWorker, sequence balancing, prepare_dynamic_batch, extract_multi_modal_inputs",
    connect=partial(proto_micro_batches, QWEN2_5_VL),
    operations=("reorder",),
    uses=AGENT_LOOP.uses,
    chat=(),
    overlong="",
    rollout=False,
    without_sweeps=(*LOADING, "sizes"),
    **_fetched(TRAINED[:1]),
)
STATIC_MICRO_BATCHES = replace(
    PROTO_MICRO_BATCHES,
    name="engine-static",
    api="AgentLoopWorker, to_tensordict, left_right_2_no_padding, static prepare_micro_batches",
    connect=partial(engine_micro_batches, QWEN2_5_VL, dynamic=False),
    versions=">=0.9",  # before that, padding is removed by flash-attn, which needs a GPU
    operations=("chunk", "select", "reorder", "pickle"),
    uses=(*AGENT_LOOP.uses, "left_right_2_no_padding"),
)
DYNAMIC_MICRO_BATCHES = replace(
    STATIC_MICRO_BATCHES,
    name="engine-dynamic",
    api="AgentLoopWorker, to_tensordict, left_right_2_no_padding, dynamic prepare_micro_batches",
    connect=partial(engine_micro_batches, QWEN2_5_VL, dynamic=True),
    operations=("reorder",),
)

SFT = Surface(
    name="sft",
    layer="dataset",
    api="MultiTurnSFTDataset",
    connect=partial(sft_dataset, QWEN2_5_VL),
    containers=("parquet",),
    versions=">=0.7.1",
    effort=0.25,
    crowd=16,
    uses=SFT_DATASET,
    processor=QWEN2_5_VL,
    chat=("messages", "inline"),
    overlong="drops",
    without_sweeps=("huge", "forms"),
    **_fetched((*REFERENCES, "bytes", "hf-bytes"), limits=SFT_PARTS),
)
SFT_QWEN3 = replace(
    SFT,
    name="sft-qwen3",
    api="MultiTurnSFTDataset with Qwen3-VL",
    connect=partial(sft_dataset, QWEN3_VL),
    crowd=8,
    processor=QWEN3_VL,
    chat=("messages",),
    overlong="",
    needs=(QWEN3_NEEDS,),
    without_sweeps=(*LOADING, "batches"),
    **_fetched(("path",), QWEN3_GRID),
)
SFT_CUTS = tuple(
    replace(
        SFT,
        name=name,
        api=f"MultiTurnSFTDataset with pad_mode {pad_mode} and truncation {side}",
        connect=partial(sft_dataset, QWEN2_5_VL, pad_mode=pad_mode, truncation=side),
        crowd=8,
        uses=(*SFT_DATASET, "SFT truncation"),
        chat=(),
        overlong="cuts",
        without_sweeps=(*LOADING, "sizes", "batches"),
        **_fetched(("path",)),
    )
    for name, pad_mode, side in (
        ("sft-cut-right", "no_padding", "right"),
        ("sft-padded-cut-right", "right", "right"),
        ("sft-padded-cut-left", "right", "left"),
    )
)
SFT_COLLATOR = replace(
    SFT,
    name="sft-collator",
    layer="batch",
    api="MultiTurnSFTDataset, SFTTensorCollator",
    connect=partial(sft_collator, QWEN2_5_VL),
    uses=(*SFT_DATASET, "SFTTensorCollator"),
    chat=(),
    overlong="",
    without_sweeps=LOADING,
    forms=("bytes", "path"),
    claim="the SFT trainers collate with pad_mode no_padding by default",
)
SFT_MICRO_BATCHES = replace(
    SFT_COLLATOR,
    name="sft-micro-batch",
    layer="dataset",
    api="MultiTurnSFTDataset, SFTTensorCollator, dynamic prepare_micro_batches",
    connect=partial(sft_micro_batches, QWEN2_5_VL),
    forms=("path",),
    crowd=8,
    needs=AGENT_LOOP_NEEDS,
    without_sweeps=(*LOADING, "sizes"),
)

DATA_PROTO = Surface(
    name="data-proto",
    layer="batch",
    api="collate_fn, DataProto",
    connect=partial(data_proto, extract=False),
    forms=("pil",),
    claim="DataProto's docstrings describe each operation row by row",
    operations=get_args(OperationName),
    effort=0.6,
    resizes={"pil": QWEN_GRID},
    limits=(QWEN_ASPECT,),
    uses=("collate_fn",),
    without_sweeps=("huge",),
)
MICRO_BATCH = replace(
    DATA_PROTO,
    name="micro-batch",
    api="DataProto, extract_multi_modal_inputs",
    connect=partial(data_proto, extract=True),
    claim="its docstring: it concatenates the multi-modal inputs of a batch",
    versions=">=0.6",
    effort=0.3,
)

TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    formats=FORMATS,
    surfaces=(
        *(PROCESS_IMAGE, VISION_INFO, MULTI_MODAL_INFO),
        *(RLHF, RLHF_FILTER, RLHF_ROLLOUT, RLHF_STRINGS, RLHF_TOKENS),
        *(DATA_LOADER, FORKED_LOADER, SPAWNED_LOADER),
        *(AGENT_LOOP, FILTERED_LOOP, QWEN3_LOOP, TOOL_LOOP, QUEUE_LOOP),
        *(PROTO_MICRO_BATCHES, STATIC_MICRO_BATCHES, DYNAMIC_MICRO_BATCHES),
        *(SFT, SFT_QWEN3, *SFT_CUTS, SFT_COLLATOR, SFT_MICRO_BATCHES),
        *(DATA_PROTO, MICRO_BATCH),
    ),
)
