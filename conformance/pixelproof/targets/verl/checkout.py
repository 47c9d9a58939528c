"""What a checkout's number cannot tell."""

import inspect


def lacks_json_lines() -> bool:
    from verl.utils.dataset import rl_dataset

    return "jsonl" not in inspect.getsource(rl_dataset)
