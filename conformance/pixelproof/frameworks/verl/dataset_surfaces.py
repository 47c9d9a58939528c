"""The surfaces of the SFT dataset, and those of batches."""

from dataclasses import replace
from functools import partial
from typing import get_args

from pixelproof import QWEN2_5_VL, QWEN3_VL, Surface
from pixelproof.api.scenario import OperationName
from pixelproof.frameworks.qwen_video import qwen_video
from pixelproof.frameworks.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.frameworks.verl.data_proto import data_proto
from pixelproof.frameworks.verl.declarations import (
    FETCH_IMAGE,
    FETCHED,
    FOR_GEMMA,
    FOR_QWEN,
    HAS_GEMMA4,
    HAS_QWEN3,
    HAS_QWEN3_5,
    REFERENCES,
    SFT_CLIPS,
    SFT_DATASET,
    SFT_PARTS,
    on_grid,
)
from pixelproof.frameworks.verl.features import sft_takes_images
from pixelproof.frameworks.verl.sft_dataset import sft_collator, sft_dataset
from pixelproof.processors.gemma import GEMMA4
from pixelproof.processors.qwen import QWEN_ASPECT, SMALL_QWEN3_5

SFT = Surface(
    name="sft",
    layer="dataset",
    api="MultiTurnSFTDataset",
    connect=partial(sft_dataset, QWEN2_5_VL),
    uses=(*SFT_DATASET, "fetch_video"),
    versions=">=0.7.1",
    holds=sft_takes_images,
    forms=(*REFERENCES, "bytes", "hf-bytes"),
    claim=FETCH_IMAGE,
    containers=("parquet",),
    resize_options=True,
    further_columns=True,
    chat=("messages", "any-role", "inline"),
    video=qwen_video(QWEN_GRID),
    limits=(*FETCHED, *SFT_PARTS, *SFT_CLIPS),
    resizes=on_grid((*REFERENCES, "bytes", "hf-bytes")),
    processor=QWEN2_5_VL,
    model_needs=FOR_QWEN,
    overlong="drops",
)
# For the variants in which only what comes after the loading differs.
PLAIN_SFT = replace(
    SFT,
    uses=SFT_DATASET,
    forms=("path",),
    further_columns=False,
    chat=(),
    video=None,
    limits=FETCHED,
    resizes=on_grid(("path",)),
    overlong="",
)
DATA_PROTO = Surface(
    name="data-proto",
    layer="batch",
    api="collate_fn, DataProto",
    connect=partial(data_proto, extract=False),
    uses=("collate_fn",),
    forms=("pil",),
    claim="DataProto's docstrings describe each operation row by row",
    operations=get_args(OperationName),
    limits=(QWEN_ASPECT,),
    resizes={"pil": QWEN_GRID},
)


def _cutting(name: str, pad_mode: str, side: str) -> Surface:
    return replace(
        PLAIN_SFT,
        name=name,
        api=f"MultiTurnSFTDataset with pad_mode {pad_mode} and truncation {side}",
        connect=partial(sft_dataset, QWEN2_5_VL, pad_mode=pad_mode, truncation=side),
        uses=(*SFT_DATASET, "SFT truncation"),
        overlong="cuts",
    )


DATASET_SURFACES = (
    replace(
        PLAIN_SFT,
        name="sft-gemma",
        api="MultiTurnSFTDataset with Gemma 4",
        connect=partial(sft_dataset, GEMMA4),
        versions=">=0.9",
        holds=None,
        only_beside=(HAS_GEMMA4,),
        chat=("messages",),
        resizes=on_grid(("path",), QWEN3_GRID),
        processor=GEMMA4,
        model_needs=FOR_GEMMA,
    ),
    SFT,
    replace(
        SFT,
        name="sft-qwen3",
        api="MultiTurnSFTDataset with Qwen3-VL",
        connect=partial(sft_dataset, QWEN3_VL),
        only_beside=(HAS_QWEN3,),
        forms=("path", "uri"),
        further_columns=False,
        chat=("messages", "any-role"),
        video=qwen_video(QWEN3_GRID),
        limits=(*FETCHED, *SFT_CLIPS),
        resizes=on_grid(("path", "uri"), QWEN3_GRID),
        processor=QWEN3_VL,
        overlong="",
    ),
    replace(
        PLAIN_SFT,
        name="sft-qwen3.5",
        api="MultiTurnSFTDataset with Qwen3.5",
        connect=partial(sft_dataset, SMALL_QWEN3_5),
        only_beside=(HAS_QWEN3_5,),
        chat=("messages",),
        resizes=on_grid(("path",), QWEN3_GRID),
        processor=SMALL_QWEN3_5,
    ),
    _cutting("sft-cut-right", "no_padding", "right"),
    _cutting("sft-padded-cut-right", "right", "right"),
    _cutting("sft-padded-cut-left", "right", "left"),
    replace(
        PLAIN_SFT,
        name="sft-collator",
        layer="batch",
        api="MultiTurnSFTDataset, SFTTensorCollator",
        connect=partial(sft_collator, QWEN2_5_VL),
        uses=(*SFT_DATASET, "SFTTensorCollator"),
        forms=("bytes", "path"),
        resizes=on_grid(("bytes", "path")),
    ),
    DATA_PROTO,
    replace(
        DATA_PROTO,
        name="micro-batch",
        api="DataProto, extract_multi_modal_inputs",
        connect=partial(data_proto, extract=True),
        versions=">=0.6",
        claim="its docstring: it concatenates the multi-modal inputs of a batch",
    ),
)
