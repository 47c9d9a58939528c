"""A user's reward function. Its scores differ among a row's samples, and more among rows."""

from zlib import crc32

from pixelproof.api.observation import Returned
from pixelproof.api.trainer import Visit
from pixelproof.simulator.events import report


def grade(given: Returned, answer: str) -> float:
    """Score an answer. `given` is all else that the reward was told about its row."""
    score = float(64 * ((given.id or 0) % 3) + crc32(answer.encode()) % 61)  # exact in bfloat16
    report(
        given._replace(visit=Visit("reward", answer, sees_images=bool(given.images), score=score))
    )
    return score
