"""The surfaces that make the input of RL: the agent loop, and before 0.7 the dataset itself."""

from dataclasses import replace
from functools import partial

from pixelproof import QWEN2_5_VL, QWEN3_VL, Grid, Surface
from pixelproof.frameworks.qwen_video import qwen_video
from pixelproof.frameworks.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.frameworks.verl.agent_loop import agent_loop
from pixelproof.frameworks.verl.declarations import (
    AGENT_LOOP,
    AGENT_LOOP_NEEDS,
    CLIPS,
    FETCH_IMAGE,
    FETCHED,
    FOR_GEMMA,
    FOR_QWEN,
    HAS_GEMMA4,
    HAS_QWEN3,
    HAS_QWEN3_5,
    POSITIONS,
    RL_DATASET,
    STAND_INS,
    TRAINED,
    on_grid,
)
from pixelproof.frameworks.verl.rl_dataset import rlhf_tokens
from pixelproof.processors.gemma import GEMMA4
from pixelproof.processors.glm import GLM4V, GLM46V
from pixelproof.processors.qwen import QWEN2_VL, SMALL_QWEN3_5, SMALL_QWEN3_VL, Qwen

LOOP = Surface(
    name="agent-loop",
    layer="dataset",
    api=f"RLHFDataset, AgentLoopManager.generate_sequences, {STAND_INS}",
    connect=partial(agent_loop, QWEN2_5_VL, "prompt"),
    uses=(*AGENT_LOOP, "fetch_video", POSITIONS),
    versions=">=0.7",
    needs=AGENT_LOOP_NEEDS,
    forms=(*TRAINED, "uri"),
    claim=FETCH_IMAGE,
    containers=("parquet", "jsonl"),
    resize_options=True,
    further_columns=True,
    chat=("messages", "any-role", "inline"),
    video=qwen_video(QWEN_GRID),
    limits=(*FETCHED, *CLIPS),
    resizes=on_grid((*TRAINED, "uri")),
    processor=QWEN2_5_VL,
    model_needs=FOR_QWEN,
    overlong="cuts",
    rollout=True,
)
WITH_FILTER = replace(
    LOOP,
    name="agent-loop-filter",
    api=f"RLHFDataset with its length filter, AgentLoopWorker, {STAND_INS}",
    connect=partial(agent_loop, QWEN2_5_VL, "filter"),
    uses=(*AGENT_LOOP, "length filter", POSITIONS),
    forms=TRAINED,
    containers=("parquet",),
    further_columns=False,
    video=None,
    limits=FETCHED,
    resizes=on_grid(TRAINED),
    overlong="drops",
)
WITH_TOOLS = replace(
    LOOP,
    name="tool-loop",
    api=f"RLHFDataset, AgentLoopWorker with ToolAgentLoop, {STAND_INS}, and for a user's tool",
    connect=partial(agent_loop, QWEN2_5_VL, "response"),
    uses=(*AGENT_LOOP, "ToolAgentLoop", "fetch_video", POSITIONS),
    containers=("parquet",),
    further_columns=False,
    chat=("messages", "tools"),
)


def _with_family(name: str, model: str, processor: Qwen, grid: Grid, requirement: str) -> Surface:
    """Declare the loop for a further family of models, for which VERL has code of its own."""
    return replace(
        WITH_TOOLS,
        name=name,
        api=f"RLHFDataset, AgentLoopWorker with {model}, {STAND_INS}",
        connect=partial(agent_loop, processor, "prompt"),
        uses=(*AGENT_LOOP, "ToolAgentLoop"),
        versions=">=0.9",
        only_beside=(requirement,),
        forms=("path",),
        resize_options=False,
        video=None,
        limits=FETCHED,
        resizes=on_grid(("path",), grid),
        processor=processor,
        overlong="",
    )


LOOP_SURFACES = (
    Surface(
        name="rlhf-tokens",
        layer="dataset",
        api="RLHFDataset with its length filter: input_ids, position_ids and the rollout's images",
        connect=rlhf_tokens,
        uses=(*RL_DATASET, "length filter", "fetch_video"),
        versions="<0.7",
        forms=("path", "bytes", "uri"),
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        chat=("messages",),
        video=qwen_video(QWEN_GRID),
        limits=(*FETCHED, *CLIPS),
        resizes=on_grid(("path", "bytes", "uri")),
        processor=QWEN2_5_VL,
        overlong="drops",
        rollout=True,
    ),
    LOOP,
    WITH_FILTER,
    replace(
        WITH_FILTER,
        name="agent-loop-qwen3",
        api=f"RLHFDataset with its length filter, AgentLoopWorker with Qwen3-VL, {STAND_INS}",
        connect=partial(agent_loop, QWEN3_VL, "filter"),
        uses=(*AGENT_LOOP, "length filter", "fetch_video"),
        only_beside=(HAS_QWEN3,),
        forms=("hf-bytes", "path", "uri"),
        video=qwen_video(QWEN3_GRID),
        limits=(*FETCHED, *CLIPS),
        resizes=on_grid(("hf-bytes", "path", "uri"), QWEN3_GRID),
        processor=QWEN3_VL,
    ),
    # With the default patch size, a known defect would hide any other fault in the filter's count.
    Surface(
        name="filter-qwen3",
        layer="dataset",
        api=f"RLHFDataset's length filter with image_patch_size=16, AgentLoopWorker, {STAND_INS}",
        connect=partial(agent_loop, SMALL_QWEN3_VL, "filter", patch_size=16),
        uses=(*AGENT_LOOP, "length filter"),
        versions=">=0.8",
        needs=AGENT_LOOP_NEEDS,
        only_beside=(HAS_QWEN3,),
        forms=("hf-bytes",),
        claim=FETCH_IMAGE,
        containers=("parquet",),
        resize_options=True,
        limits=FETCHED,
        resizes=on_grid(("hf-bytes",), QWEN3_GRID),
        processor=SMALL_QWEN3_VL,
        overlong="drops",
    ),
    WITH_TOOLS,
    _with_family("agent-loop-qwen2", "Qwen2-VL", QWEN2_VL, QWEN_GRID, HAS_QWEN3),
    _with_family("agent-loop-qwen3.5", "Qwen3.5", SMALL_QWEN3_5, QWEN3_GRID, HAS_QWEN3_5),
    _with_family("agent-loop-glm", "GLM-4.1V", GLM4V, QWEN_GRID, HAS_QWEN3),
    replace(
        _with_family("agent-loop-glm4.6", "GLM-4.6V", GLM46V, QWEN_GRID, HAS_QWEN3_5),
        versions=">=0.9.1",
    ),
    replace(
        WITH_FILTER,
        name="agent-loop-gemma",
        api=f"RLHFDataset, AgentLoopWorker with Gemma 4, {STAND_INS}",
        connect=partial(agent_loop, GEMMA4, "prompt"),
        uses=AGENT_LOOP,
        versions=">=0.9",
        only_beside=(HAS_GEMMA4,),
        forms=("path",),
        chat=("messages",),
        resizes=on_grid(("path",), QWEN3_GRID),
        processor=GEMMA4,
        model_needs=FOR_GEMMA,
        overlong="",
    ),
    replace(
        WITH_TOOLS,
        name="agent-loop-vllm",
        api="RLHFDataset, AgentLoopWorker, vLLMHttpServer.generate, and vLLM's own parser",
        connect=partial(agent_loop, QWEN2_5_VL, "prompt", engine="vllm"),
        versions=">=0.9",
        only_beside=("vllm",),
        forms=("path", "hf-bytes", "uri"),
        resizes=on_grid(("path", "hf-bytes", "uri")),
        overlong="",
    ),
)
