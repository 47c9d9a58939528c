"""The surfaces on the way to the model: the agent loop, the SFT dataset, and their batches.

They open their files by the same code as those in `loading`, and leave its sweeps to them.
"""

from dataclasses import replace
from functools import partial
from typing import get_args

from pixelproof import QWEN2_5_VL, QWEN3_VL, Surface
from pixelproof.model.scenario import OperationName
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.targets.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.targets.verl.checkout import sft_takes_images
from pixelproof.targets.verl.declarations import (
    AGENT_LOOP_NEEDS,
    LOADING,
    QWEN3_NEEDS,
    REFERENCES,
    RL_DATASET,
    SFT_DATASET,
    SFT_PARTS,
    STAND_INS,
    TRAINED,
    fetched,
)
from pixelproof.targets.verl.loop import agent_loop, queue_loop
from pixelproof.targets.verl.micro_batches import engine_micro_batches, proto_micro_batches
from pixelproof.targets.verl.proto import data_proto
from pixelproof.targets.verl.rl import rlhf_tokens
from pixelproof.targets.verl.sft import sft_collator, sft_dataset, sft_micro_batches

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
    **fetched(("path", "bytes")),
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
    **fetched(TRAINED),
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
    **fetched(TRAINED[:2], QWEN3_GRID),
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
    **fetched((*TRAINED, "uri")),
)
QUEUE_LOOP = replace(
    TOOL_LOOP,
    name="queue-loop",
    api=f"RLHFDataset, AgentLoopWorkerTQ, {STAND_INS}, and for a user's tool and the queue",
    connect=partial(queue_loop, QWEN2_5_VL),
    versions=">=0.9",
    overlong="",
    without_sweeps=(*LOADING, "sizes"),
    **fetched(TRAINED[:2]),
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
    **fetched(TRAINED[:1]),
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
    holds=sft_takes_images,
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
    **fetched((*REFERENCES, "bytes", "hf-bytes"), limits=SFT_PARTS),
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
    **fetched(("path",), QWEN3_GRID),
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
        **fetched(("path",)),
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


TRAINING_SURFACES = (
    *(RLHF_TOKENS, AGENT_LOOP, FILTERED_LOOP, QWEN3_LOOP, TOOL_LOOP, QUEUE_LOOP),
    *(PROTO_MICRO_BATCHES, STATIC_MICRO_BATCHES, DYNAMIC_MICRO_BATCHES),
    *(SFT, SFT_QWEN3, *SFT_CUTS, SFT_COLLATOR, SFT_MICRO_BATCHES),
    *(DATA_PROTO, MICRO_BATCH),
)
