"""A model that answers in text. It stops the request, so that its inputs can be read."""

from types import SimpleNamespace
from typing import Any

import torch


class Reached(Exception):
    """A request has got as far as the model."""

    def __init__(self, *given: Any, **named: Any) -> None:
        self.given, self.named = given, named


def reach(*given: Any, **named: Any) -> None:
    raise Reached(*given, **named)


MODEL = SimpleNamespace(autoregress=reach)


def bundle(**parts: Any) -> Any:
    return SimpleNamespace(device="cpu", dtype=torch.float32, **parts)
