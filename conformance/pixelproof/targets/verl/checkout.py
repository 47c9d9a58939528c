"""What a checkout's number cannot tell, and its source can."""

import inspect


def lacks_json_lines() -> bool:
    return "jsonl" not in _dataset_source()


def takes_plain_strings() -> bool:
    return "PathLike" in _dataset_source()


def tokenizes_in_dataset() -> bool:
    """Whether the dataset still makes the model's inputs, which the agent loop does from 0.7 on."""
    return '"position_ids"' in _dataset_source()


def _dataset_source() -> str:
    from verl.utils.dataset import rl_dataset

    return inspect.getsource(rl_dataset)
