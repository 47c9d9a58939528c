"""A user's reward for UniRL, and a remote reward service. Both keep what they are given."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from unirl.reward.base import RewardBackend
from unirl.types.reward import RewardResponse


class Keeper(RewardBackend):  # type: ignore[misc]
    def __init__(self, input_kind: str) -> None:
        super().__init__()
        self.input_kind = input_kind

    def is_available(self) -> bool:
        return True

    def compute_rewards(self, request: Any) -> Any:
        self.request, count = request, request.batch_size
        return RewardResponse([0.0] * count, successes=[True] * count, errors=[None] * count)


def _write_without_loss(frames: list[Any], path: str, **_: Any) -> None:
    with Path(path).open("wb") as file:
        np.save(file, np.stack(frames))


@contextmanager
def remote_service() -> Iterator[list[Any]]:
    """Answer each HTTP request in place. A clip is stored as an array, and not compressed."""
    received: list[Any] = []

    def answer(_: Any, request: Any, **__: Any) -> Any:
        asked = json.loads(request.body)["requests"]
        received.extend(asked)
        return mock.Mock(json=lambda: {"results": [{"score": {"value": 0.0}}] * len(asked)})

    with (
        mock.patch("requests.Session.send", answer),
        mock.patch("diffusers.utils.export_to_video", _write_without_loss),
    ):
        yield received
