"""What a job's process tells the worker while it runs."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from pixelproof.api.observation import Returned
from pixelproof.api.trainer import Stage


class Pass(NamedTuple):
    """One sample in one call of the model, without padding."""

    stage: Stage
    rank: int
    ids: Any
    positions: Any  # the three rows that the rotary embedding was given
    inputs: dict[str, Any]  # the pixels and grids whose encoding landed on its placeholders
    misplaced: int
    log_probs: Any
    weights: Any = None


Event = Returned | Pass
_listeners: list[Callable[[Any], None]] = []
_sending = threading.Lock()


def listen(listener: Callable[[Any], None]) -> None:
    _listeners.append(listener)


def report(event: object) -> None:
    with _sending:
        for listener in _listeners:
            listener(event)
