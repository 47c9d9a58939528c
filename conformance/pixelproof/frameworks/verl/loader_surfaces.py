"""The surfaces that open images: VERL's loaders and RLHFDataset."""

from functools import partial
from typing import Any

from pixelproof import Surface
from pixelproof.frameworks.qwen_vl_utils import QWEN_GRID
from pixelproof.frameworks.verl.declarations import (
    JSON_LINES,
    LOADING,
    REFERENCES,
    RL_DATASET,
    STORED,
    TRAINED,
    fetched,
)
from pixelproof.frameworks.verl.features import takes_plain_strings
from pixelproof.frameworks.verl.rl_dataset import (
    build_messages,
    data_loader,
    process_image,
    rlhf,
    vision_info,
)
from pixelproof.processors.qwen import QWEN_ASPECT

# Each call starts processes, which on Windows import verl again, so there is no random search.
WITH_PROCESSES: dict[str, Any] = {
    "layer": "batch",
    "containers": ("parquet",),
    "effort": 0,
    "patience": 20,
    "uses": (*RL_DATASET, "length filter"),
}

LOADING_SURFACES = (
    Surface(
        name="process-image",
        layer="loader",
        api="verl.utils.dataset.vision_utils.process_image",
        connect=process_image,
        effort=0.6,
        uses=("process_image", "qwen-vl-utils"),
        **fetched((*REFERENCES, "bytes", "pil"), unresized=("pil",)),
    ),
    *(
        Surface(
            name=name,
            layer="loader",
            api=f"RLHFDataset.{method}",
            connect=partial(vision_info, method),
            versions=versions,
            effort=0.3,
            uses=("qwen-vl-utils",),
            without_sweeps=("paths", "huge", "batches", "forms"),
            **fetched((*REFERENCES, "pil")),
        )
        for name, method, versions in (
            ("vision-info", "process_vision_info", ">=0.7"),
            ("multi-modal-info", "process_multi_modal_info", ">=0.8"),
        )
    ),
    Surface(
        name="build-messages",
        layer="loader",
        api="RLHFDataset._build_messages",
        connect=build_messages,
        versions=">=0.7.1",
        reached_by=("rlhf",),
        effort=0.3,
        laws=("repeat",),
        uses=("qwen-vl-utils",),
        without_sweeps=(*LOADING, "sizes", "batches"),
        **fetched(("bytes",)),
    ),
    Surface(
        name="rlhf",
        layer="dataset",
        api="RLHFDataset, length filter off",
        connect=partial(rlhf, filter=False),
        containers=("parquet", "jsonl"),
        effort=0.5,
        uses=RL_DATASET,
        **fetched(STORED),
    ),
    Surface(
        name="rlhf-filter",
        layer="dataset",
        api="RLHFDataset, length filter on",
        connect=partial(rlhf, filter=True),
        containers=("parquet", "jsonl"),
        effort=0.3,
        crowd=32,
        uses=(*RL_DATASET, "length filter"),
        without_sweeps=("paths", "looks", "huge", "batches", "data-files", "forms"),
        **fetched(STORED),
    ),
    Surface(
        name="rlhf-rollout",
        layer="dataset",
        api="RLHFDataset, the multi_modal_data that rollouts get",
        connect=partial(rlhf, filter=False, rollout=True),
        versions="<0.7",
        containers=("parquet", "jsonl"),
        effort=0.3,
        crowd=32,
        uses=RL_DATASET,
        without_sweeps=("huge", "data-files", "forms"),
        **fetched(STORED, unresized=("hf-bytes", "hf-path")),
    ),
    Surface(
        name="rlhf-strings",
        layer="dataset",
        api="RLHFDataset, images as plain strings",
        connect=partial(rlhf, filter=False, strings=True),
        versions=">=0.9",
        holds=takes_plain_strings,
        containers=("parquet", "jsonl"),
        forms=REFERENCES,
        claim="_build_messages has a branch for str and os.PathLike",
        resizes=dict.fromkeys(REFERENCES, QWEN_GRID),
        limits=(QWEN_ASPECT, JSON_LINES),
        effort=0.3,
        crowd=32,
        uses=RL_DATASET,
        without_sweeps=("paths", "looks", "sizes", "huge", "batches", "data-files", "forms"),
    ),
    Surface(
        name="data-loader",
        api="RLHFDataset with two filter workers, DataLoader, collate_fn, DataProto",
        connect=data_loader,
        **WITH_PROCESSES,
        **fetched(("path", "bytes")),
    ),
    Surface(
        name="data-loader-fork",
        api="RLHFDataset in a DataLoader's forked worker",
        connect=partial(data_loader, "fork"),
        platforms=("linux",),
        platform_reason="a DataLoader forks its workers only on Linux",
        **WITH_PROCESSES,
        **fetched(TRAINED),
    ),
    Surface(
        name="data-loader-spawn",
        api="RLHFDataset in a DataLoader's spawned worker",
        connect=partial(data_loader, "spawn"),
        **WITH_PROCESSES,
        **fetched(TRAINED),
    ),
)
