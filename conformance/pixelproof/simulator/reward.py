"""A user's reward function. Its scores differ among a row's samples, and more among rows."""

from typing import Any
from zlib import crc32

from pixelproof.api.job import Returned
from pixelproof.api.trainer import Visit
from pixelproof.simulator.answers import ANSWER
from pixelproof.simulator.events import report


def grade(given: Returned, answer: str) -> float:
    """Score an answer. `given` is all else that the reward was told about its row."""
    score = float(64 * ((given.id or 0) % 3) + crc32(answer.encode()) % 61)  # exact in bfloat16
    report(
        given._replace(visit=Visit("reward", answer, sees_images=bool(given.images), score=score))
    )
    return score


def verl_score(solution_str: str, ground_truth: str, extra_info: dict[str, Any], **_: Any) -> float:
    """VERL gives the whole response, with the calls and replies of tools before the answer."""
    answers = [found[0] for found in ANSWER.finditer(solution_str)]
    row = Returned(int(extra_info["index"]), reward=float(ground_truth))
    return grade(row, answers[-1] if answers else repr(solution_str))


def no_score(**_: Any) -> float:
    """Stand for a reward model."""
    return 0.0
