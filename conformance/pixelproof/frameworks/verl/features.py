"""Feature checks that read a checkout's source, when its version number is not enough."""

import inspect
from importlib import import_module
from pathlib import Path


def lacks_json_lines() -> bool:
    return "jsonl" not in _dataset_source()


def takes_plain_strings() -> bool:
    return "PathLike" in _dataset_source()


def takes_image_dicts() -> bool:
    """Whether a dict's keys go into the image's part of the message. 0.7.0 nests the whole dict."""
    return "**image" in _dataset_source()


def tokenizes_in_dataset() -> bool:
    """Whether the dataset still makes the model's inputs, which the agent loop does from 0.7 on."""
    return '"position_ids"' in _dataset_source()


def sft_takes_images() -> bool:
    return "image_key" in _dataset_source("multiturn_sft_dataset")


def sft_lacks_frame_lists() -> bool:
    """Whether a list in a parquet becomes an array, which `fetch_video` does not take."""
    return "dtype_backend" not in _dataset_source("multiturn_sft_dataset")


def sft_takes_frame_lists() -> bool:
    return not sft_lacks_frame_lists()


def has_server_manager() -> bool:
    """Whether the inference servers have a manager of their own, as from 0.8 on."""
    return (Path(import_module("verl").__path__[0]) / "workers/rollout/llm_server.py").exists()


def _dataset_source(module: str = "rl_dataset") -> str:
    return inspect.getsource(import_module(f"verl.utils.dataset.{module}"))
