"""A user's reward function, as VERL calls it."""

from typing import Any

from pixelproof import Returned
from pixelproof.simulator.answers import ANSWER
from pixelproof.simulator.reward import grade


def compute_score(
    solution_str: str, ground_truth: str, extra_info: dict[str, Any], **_: Any
) -> float:
    """VERL gives the whole response, with the calls and replies of tools before the answer."""
    answers = [found[0] for found in ANSWER.finditer(solution_str)]
    row = Returned(int(extra_info["index"]), reward=float(ground_truth))
    return grade(row, answers[-1] if answers else repr(solution_str))


def no_score(**_: Any) -> float:
    """Stand for a reward model."""
    return 0.0
