"""The surfaces that open images: VERL's loaders and RLHFDataset."""

from dataclasses import replace
from functools import partial

from pixelproof import Surface
from pixelproof.targets.verl.checkout import takes_plain_strings
from pixelproof.targets.verl.declarations import (
    REFERENCES,
    RL_DATASET,
    STORED,
    TRAINED,
    fetched,
)
from pixelproof.targets.verl.rl import data_loader, process_image, rlhf, vision_info

PROCESS_IMAGE = Surface(
    name="process-image",
    layer="loader",
    api="verl.utils.dataset.vision_utils.process_image",
    connect=process_image,
    effort=0.6,
    uses=("process_image", "qwen-vl-utils"),
    **fetched((*REFERENCES, "bytes", "pil"), unresized=("pil",)),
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
    **fetched((*REFERENCES, "pil")),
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
    **fetched(STORED),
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
    **fetched(STORED, unresized=("hf-bytes", "hf-path")),
)
RLHF_STRINGS = replace(
    RLHF_FILTER,
    name="rlhf-strings",
    api="RLHFDataset, images as plain strings",
    connect=partial(rlhf, filter=False, strings=True),
    versions=">=0.9",
    holds=takes_plain_strings,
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
    **fetched(("path", "bytes")),
)
FORKED_LOADER = replace(
    DATA_LOADER,
    name="data-loader-fork",
    api="RLHFDataset in a DataLoader's forked worker",
    connect=partial(data_loader, "fork"),
    platforms=("linux",),
    **fetched(TRAINED),
)
SPAWNED_LOADER = replace(
    FORKED_LOADER,
    name="data-loader-spawn",
    api="RLHFDataset in a DataLoader's spawned worker",
    connect=partial(data_loader, "spawn"),
    platforms=(),
)


LOADING_SURFACES = (
    *(PROCESS_IMAGE, VISION_INFO, MULTI_MODAL_INFO),
    *(RLHF, RLHF_FILTER, RLHF_ROLLOUT, RLHF_STRINGS),
    *(DATA_LOADER, FORKED_LOADER, SPAWNED_LOADER),
)
