"""Watch every call of a Qwen-VL model with PyTorch's hooks. Nothing in a framework is patched."""

import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from pixelproof.api.trainer import TAG, Stage
from pixelproof.processors.chat import IMAGE_PAD, TURN_END, TURN_START, VIDEO_PAD
from pixelproof.processors.qwen import MERGE
from pixelproof.simulator.events import Pass, report

_START, _END = chr(TURN_START), chr(TURN_END)  # in a text with one character for each token
_OPENING = f"(?:{_START}system\n[^{_END}]*{_END}\n)*{_START}user\n[^{_END}]*?{TAG}"
_ANSWER = f"{_START}assistant\n([^{_END}]*{_END}?)\n?\\Z"
_MEDIA = (
    (IMAGE_PAD, "pixel_values", "image_grid_thw"),
    (VIDEO_PAD, "pixel_values_videos", "video_grid_thw"),
)


class Encoded(NamedTuple):
    """One image or clip, before and after the vision encoder."""

    patches: Any
    grid: Any
    features: Any


@dataclass
class Parts:
    """What the parts of the model were given during one call of the whole."""

    encoded: list[Encoded] = field(default_factory=list)
    embeddings: Any = None
    positions: Any = None


_this_thread = threading.local()


def install() -> None:
    torch.nn.modules.module.register_module_forward_hook(_after_module, with_kwargs=True)


def _after_module(module: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
    kind, parts = type(module).__name__, vars(_this_thread).setdefault("parts", Parts())
    if kind.endswith(("VisionModel", "VisionTransformerPretrainedModel")):
        parts.encoded += _encoded(args[0], kwargs["grid_thw"], output)
    elif kind.endswith("RotaryEmbedding") and "Vision" not in kind:
        parts.positions = _array(args[1])
    elif kind.endswith("TextModel"):
        parts.embeddings = _array(kwargs["inputs_embeds"])
    elif kind.endswith("ForConditionalGeneration"):
        del _this_thread.parts
        _after_model(kwargs, output, parts)


def _array(tensor: Any) -> Any:
    return (tensor.float() if tensor.is_floating_point() else tensor).detach().numpy().copy()


def _encoded(patches: Any, grids: Any, output: Any) -> Iterator[Encoded]:
    features = getattr(output, "pooler_output", output[0] if isinstance(output, tuple) else output)
    ends = np.cumsum(_array(grids).prod(axis=1))[:-1]
    pieces = np.split(_array(patches), ends), np.split(_array(features), ends // MERGE**2)
    return map(Encoded, pieces[0], _array(grids), pieces[1])


def _after_model(kwargs: dict[str, Any], output: Any, parts: Parts) -> None:
    """Report each sample of the call. One that is trained on waits for its gradient."""
    ids, logits = _array(kwargs["input_ids"]), output.logits
    cache = getattr(output, "past_key_values", None) if kwargs.get("use_cache") else None
    if cache is not None and cache.get_seq_length() > ids.shape[1]:
        return  # a later step of generation
    stage: Stage = "update" if logits.requires_grad else "forward" if cache is None else "server"
    log_probs = _array(logits.float().log_softmax(dim=-1))
    positions = np.broadcast_to(parts.positions, (3, *ids.shape))
    rank, passes = int(os.environ.get("RANK", 0)), []
    for row, tokens in _samples(ids, kwargs.get("attention_mask")):
        own = ids[row, tokens]
        inputs, misplaced = _landed(own, parts.embeddings[row, tokens], parts.encoded)
        # Generation keeps only the last logits, which predict no token of the sample.
        given = None if stage == "server" else log_probs[row, tokens[:-1], own[1:]]
        seen = Pass(stage, rank, own, positions[:, row, tokens], inputs, misplaced, given)
        passes.append((seen, row, tokens))

    def after_backward(gradient: Any) -> None:
        for seen, row, tokens in passes:
            report(seen._replace(weights=_weights(seen, _array(gradient[row])[tokens])))

    if stage == "update":
        logits.register_hook(after_backward)
    else:
        for seen, _, _ in passes:
            report(seen)


def _samples(ids: Any, mask: Any) -> Iterator[tuple[int, Any]]:
    """Find each sample's row of the tensor, and its places there. A packed row has several.

    A sample starts with the message that has its tag. A trainer's own padding rows have none.
    """
    attended = _array(mask) == 1 if isinstance(mask, torch.Tensor) else np.ones(ids.shape, bool)
    for row, places in enumerate(map(np.flatnonzero, attended)):
        text = _as_text(ids[row, places])
        starts = [found.start() for found in re.finditer(_OPENING, text)]
        for start, stop in zip(starts, [*starts[1:], len(text)], strict=False):
            sample = re.sub(f"({_END}\n?){_END}+\\Z", r"\1", text[start:stop])
            yield row, places[start : start + len(sample)]


def _as_text(ids: Any) -> str:
    return "".join(map(chr, ids))


def _landed(ids: Any, embeddings: Any, encoded: list[Encoded]) -> tuple[dict[str, Any], int]:
    """Find the images and clips whose features lie on a sample's placeholders.

    Also count the placeholders that have anything else on them.
    """
    inputs, misplaced = {}, 0
    for placeholder, pixels, grids in _MEDIA:
        rest, found = embeddings[ids == placeholder], []
        while len(rest) and encoded:
            best = max(encoded, key=lambda encoded: _matches(encoded.features, rest))
            if not _matches(best.features, rest):
                break
            found.append(best)
            misplaced += len(best.features) - _matches(best.features, rest)
            rest = rest[len(best.features) :]
        misplaced += len(rest)
        if found:
            inputs[pixels] = np.concatenate([encoded.patches for encoded in found])
            inputs[grids] = np.stack([encoded.grid for encoded in found])
    return inputs, misplaced


def _matches(features: Any, embeddings: Any) -> int:
    count = min(len(features), len(embeddings))
    return int(np.isclose(features[:count], embeddings[:count], atol=1e-5).all(axis=1).sum())


def _weights(seen: Pass, gradient: Any) -> Any:
    """Return the derivative of the objective by the log-prob of each token of the last answer."""
    answer = re.search(_ANSWER, _as_text(seen.ids))
    if not (answer and answer[1]):
        return None
    places = np.arange(*answer.span(1))
    # The logits at one place predict the next token. Softmax adds the factor 1 - p.
    return gradient[places - 1, seen.ids[places]] / np.expm1(seen.log_probs[places - 1])
