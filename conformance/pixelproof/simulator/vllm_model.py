"""vLLM's copy of the model. It computes nothing, and knows which of its weights are right.

Jobs have a learning rate of 0, so the right weights are always those of the model's folder.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import torch
from safetensors.torch import load_file

from pixelproof.api.errors import lacks


class EngineModel(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, folder: str, *, is_loaded: bool, has_lora: bool) -> None:
        super().__init__()
        stored = load_file(Path(folder, "model.safetensors"))
        self._right = {_plain(name): weight for name, weight in stored.items()}
        self._wrong = set() if is_loaded else set(self._right)
        self._wrapper = ".base_layer" if has_lora else ""  # in the names of layers with an adapter
        self.asleep: set[str] = set()  # the parts whose memory is given back

    def compute_logits(self, *_: Any) -> NoReturn:
        raise lacks("vLLM's logits")

    def load_weights(self, weights: Iterable[tuple[str, Any]]) -> set[str]:
        if "weights" in self.asleep:
            raise RuntimeError("weights were sent to an engine that sleeps, and has no memory")
        loaded = {_plain(name).replace(self._wrapper, ""): weight for name, weight in weights}
        for name, weight in loaded.items():
            if name not in self._right:
                raise ValueError(f"vLLM's model has no parameter {name}")
            # They may have come in bfloat16.
            if torch.allclose(weight.float(), self._right[name].float(), rtol=0.01, atol=1e-6):
                self._wrong.discard(name)
            else:
                self._wrong.add(name)
        return set(loaded)

    def discard_weights(self) -> None:
        self._wrong = set(self._right)

    def check_weights(self) -> None:
        """Raise where the real engine would go on, and answer with noise."""
        if self._wrong:
            first, count = min(self._wrong), len(self._wrong)
            raise RuntimeError(f"{count} of the engine's weights are not the model's, as {first}")


def _plain(name: str) -> str:
    """vLLM takes the names of a checkpoint, and those that Transformers gives them in memory."""
    return re.sub(r"^(model\.|language_model\.)+", "", name)
