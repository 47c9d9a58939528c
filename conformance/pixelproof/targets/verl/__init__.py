"""VERL: its image loaders, its RL and SFT datasets, and DataProto."""

from dataclasses import replace
from functools import partial
from typing import Any

from pixelproof import Limit, Surface, Target
from pixelproof.processors.qwen import QWEN_ASPECT, QWEN_GRID
from pixelproof.targets.verl.proto import data_proto
from pixelproof.targets.verl.rl import data_loader, process_image, rlhf, vision_info
from pixelproof.targets.verl.sft import sft_collator, sft_dataset

REFERENCES = ("path", "relative", "uri", "data-url", "http")
STORED = (*REFERENCES, "bytes", "hf-bytes", "hf-path")
OPERATIONS = (
    "concat",
    "chunk",
    "split",
    "select",
    "slice",
    "reorder",
    "repeat",
    "tile",
    "pad",
    "pad-unpad",
    "union",
    "pickle",
)
FETCH_IMAGE = "image dicts go to qwen_vl_utils.fetch_image, which has a branch for each form"
RL_DATASET = ("datasets.load_dataset", "RLHFDataset", "process_image", "qwen-vl-utils")
SFT_DATASET = ("MultiTurnSFTDataset", "process_image", "qwen-vl-utils")
JSON_LINES = Limit("container:jsonl", "JSONL is read from 0.7.1 on", versions="<0.7.1")


def _surface(forms: tuple[str, ...], unresized: tuple[str, ...] = (), **fields: Any) -> Surface:
    # Before 0.7 a decoded image passes `fetch_image` by, and the processor resizes it instead.
    by_processor = replace(QWEN_GRID, by="processor", by_versions="<0.7")
    decoded = dict.fromkeys(("hf-bytes", "hf-path"), by_processor)
    resizes = {form: decoded.get(form, QWEN_GRID) for form in forms if form not in unresized}
    defaults: dict[str, Any] = {
        "claim": FETCH_IMAGE,
        "resize_options": True,
        "uses": ("qwen-vl-utils",),
        "limits": (QWEN_ASPECT, JSON_LINES),
    }
    return Surface(forms=forms, resizes=resizes, **defaults | fields)


def _rl_dataset(name: str, api: str, forms: tuple[str, ...] = STORED, **fields: Any) -> Surface:
    containers = ("parquet", "jsonl")
    fields.setdefault("uses", RL_DATASET)
    return _surface(forms, name=name, api=api, layer="dataset", containers=containers, **fields)


TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    surfaces=(
        _surface(
            (*REFERENCES, "bytes", "pil"),
            unresized=("pil",),
            name="process-image",
            layer="loader",
            api="verl.utils.dataset.vision_utils.process_image",
            connect=process_image,
            uses=("process_image", "qwen-vl-utils"),
        ),
        _surface(
            (*REFERENCES, "pil"),
            name="vision-info",
            layer="loader",
            api="RLHFDataset.process_vision_info",
            connect=partial(vision_info, "process_vision_info"),
            versions=">=0.7",
            effort=0.6,
        ),
        _surface(
            (*REFERENCES, "pil"),
            name="multi-modal-info",
            layer="loader",
            api="RLHFDataset.process_multi_modal_info",
            connect=partial(vision_info, "process_multi_modal_info"),
            versions=">=0.8",
            effort=0.3,
        ),
        _rl_dataset(
            "rlhf",
            "RLHFDataset, length filter off",
            connect=partial(rlhf, filter=False),
            crowd=768,  # opening a dataset costs as much as twenty rows
            effort=0.5,
        ),
        _rl_dataset(
            "rlhf-filter",
            "RLHFDataset, length filter on",
            connect=partial(rlhf, filter=True),
            effort=0.6,
        ),
        _rl_dataset(
            "rlhf-rollout",
            "RLHFDataset, the multi_modal_data that rollouts get",
            connect=partial(rlhf, filter=False, rollout=True),
            unresized=("hf-bytes", "hf-path"),
            versions="<0.7",
            effort=0.6,
        ),
        _rl_dataset(
            "rlhf-strings",
            "RLHFDataset, images as plain strings",
            REFERENCES,
            connect=partial(rlhf, filter=False, strings=True),
            claim="_build_messages has a branch for str and os.PathLike",
            resize_options=False,
            versions=">=0.9",
            effort=0.3,
        ),
        _surface(
            (*REFERENCES, "bytes", "hf-bytes"),
            name="sft",
            layer="dataset",
            api="MultiTurnSFTDataset",
            connect=sft_dataset,
            uses=SFT_DATASET,
            containers=("parquet",),
            versions=">=0.7.1",
            effort=0.25,
        ),
        _surface(
            ("bytes",),
            name="sft-collator",
            layer="batch",
            api="MultiTurnSFTDataset, SFTTensorCollator",
            connect=sft_collator,
            uses=SFT_DATASET,
            claim="the SFT trainers collate with pad_mode no_padding by default",
            containers=("parquet",),
            versions=">=0.7.1",
            effort=0.25,
        ),
        _surface(
            ("path", "bytes"),
            name="data-loader",
            layer="batch",
            api="RLHFDataset with two filter workers, DataLoader, collate_fn, DataProto",
            connect=data_loader,
            uses=RL_DATASET,
            containers=("parquet",),
            effort=0,  # each call starts two processes, which on Windows import verl anew
            patience=20,
        ),
        _surface(
            ("pil",),
            name="data-proto",
            layer="batch",
            api="collate_fn, DataProto",
            connect=partial(data_proto, extract=False),
            uses=("collate_fn",),
            claim="DataProto's docstrings describe each operation row by row",
            resize_options=False,
            operations=OPERATIONS,
        ),
        _surface(
            ("pil",),
            name="micro-batch",
            layer="batch",
            api="DataProto, extract_multi_modal_inputs",
            connect=partial(data_proto, extract=True),
            uses=("collate_fn",),
            claim="its docstring: it concatenates the multi-modal inputs of a batch",
            resize_options=False,
            operations=OPERATIONS,
            versions=">=0.6",
            effort=0.3,
        ),
    ),
)
