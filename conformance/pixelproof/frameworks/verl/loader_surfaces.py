"""The surfaces that open images: VERL's loaders and RLHFDataset."""

from dataclasses import replace
from functools import partial

from pixelproof import Surface
from pixelproof.frameworks.verl.declarations import (
    FETCH_IMAGE,
    FETCHED,
    REFERENCES,
    RL_DATASET,
    STORED,
    TRAINED,
    on_grid,
)
from pixelproof.frameworks.verl.features import takes_image_dicts, takes_plain_strings
from pixelproof.frameworks.verl.rl_dataset import (
    build_messages,
    data_loader,
    process_image,
    rlhf,
    vision_info,
)

PROCESS_IMAGE = Surface(
    name="process-image",
    layer="loader",
    api="verl.utils.dataset.vision_utils.process_image",
    connect=process_image,
    uses=("process_image", "qwen-vl-utils"),
    forms=(*REFERENCES, "bytes", "pil"),
    claim=FETCH_IMAGE,
    resize_options=True,
    limits=FETCHED,
    resizes=on_grid((*REFERENCES, "bytes")),
)
VISION_INFO = Surface(
    name="vision-info",
    layer="loader",
    api="RLHFDataset.process_vision_info",
    connect=partial(vision_info, "process_vision_info"),
    uses=("qwen-vl-utils",),
    versions=">=0.7",
    forms=(*REFERENCES, "pil"),
    claim=FETCH_IMAGE,
    resize_options=True,
    limits=FETCHED,
    resizes=on_grid((*REFERENCES, "pil")),
)
RLHF = Surface(
    name="rlhf",
    layer="dataset",
    api="RLHFDataset, length filter off",
    connect=partial(rlhf, filter=False),
    uses=RL_DATASET,
    forms=STORED,
    claim=FETCH_IMAGE,
    containers=("parquet", "jsonl"),
    resize_options=True,
    limits=FETCHED,
    resizes=on_grid(STORED),
)
SPAWNED_LOADER = Surface(
    name="data-loader-spawn",
    layer="batch",
    api="RLHFDataset in a DataLoader's spawned worker",
    connect=partial(data_loader, "spawn"),
    uses=(*RL_DATASET, "length filter"),
    forms=TRAINED,
    claim=FETCH_IMAGE,
    containers=("parquet",),
    resize_options=True,
    limits=FETCHED,
    resizes=on_grid(TRAINED),
)

LOADER_SURFACES = (
    PROCESS_IMAGE,
    VISION_INFO,
    replace(
        VISION_INFO,
        name="multi-modal-info",
        api="RLHFDataset.process_multi_modal_info",
        connect=partial(vision_info, "process_multi_modal_info"),
        versions=">=0.8",
    ),
    Surface(
        name="build-messages",
        layer="loader",
        api="RLHFDataset._build_messages",
        connect=build_messages,
        uses=("qwen-vl-utils",),
        versions=">=0.7.1",
        holds=takes_image_dicts,
        reached_by=("rlhf",),
        forms=("bytes",),
        claim=FETCH_IMAGE,
        resize_options=True,
        limits=FETCHED,
        resizes=on_grid(("bytes",)),
    ),
    RLHF,
    replace(
        RLHF,
        name="rlhf-filter",
        api="RLHFDataset, length filter on",
        connect=partial(rlhf, filter=True),
        uses=(*RL_DATASET, "length filter"),
    ),
    replace(
        RLHF,
        name="rlhf-rollout",
        api="RLHFDataset, the multi_modal_data that rollouts get",
        connect=partial(rlhf, filter=False, rollout=True),
        versions="<0.7",
        resizes=on_grid((*REFERENCES, "bytes")),
    ),
    replace(
        RLHF,
        name="rlhf-strings",
        api="RLHFDataset, images as plain strings",
        connect=partial(rlhf, filter=False, strings=True),
        versions=">=0.9",
        holds=takes_plain_strings,
        forms=REFERENCES,
        claim="_build_messages has a branch for str and os.PathLike",
        resize_options=False,
        resizes=on_grid(REFERENCES),
    ),
    replace(
        SPAWNED_LOADER,
        name="data-loader",
        api="RLHFDataset with two filter workers, DataLoader, collate_fn, DataProto",
        connect=data_loader,
        forms=("path", "bytes"),
        resizes=on_grid(("path", "bytes")),
    ),
    replace(
        SPAWNED_LOADER,
        name="data-loader-fork",
        api="RLHFDataset in a DataLoader's forked worker",
        connect=partial(data_loader, "fork"),
        platforms=("linux",),
        platform_reason="a DataLoader forks its workers only on Linux",
    ),
    SPAWNED_LOADER,
)
