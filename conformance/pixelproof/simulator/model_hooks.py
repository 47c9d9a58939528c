"""Watch every call of a Qwen-VL model with PyTorch's hooks. Nothing in a framework is patched."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from pixelproof.api.trainer import Stage
from pixelproof.processors.qwen import MERGE
from pixelproof.simulator.answers import SCRIPT
from pixelproof.simulator.events import report
from pixelproof.simulator.model_calls import Encoded, ModelCall, passes_in


@dataclass
class Parts:
    """What the parts of the model were given during one call of the whole."""

    encoded: list[Encoded] = field(default_factory=list)
    embeddings: Any = None
    positions: Any = None
    ranks: int = 1  # that each make this same call


_this_thread = threading.local()
# The calls that wait for those of the other ranks: by their stage and tokens, and then by rank.
_waiting: defaultdict[tuple[Stage, bytes], dict[int, ModelCall]] = defaultdict(dict)


def install() -> None:
    torch.nn.modules.module.register_module_forward_hook(_after_module, with_kwargs=True)


def share_next_call(ranks: int) -> None:
    """Say that so many ranks make the next call alike, and that each uses a part of its result."""
    _this_thread.parts = Parts(ranks=ranks)


def _after_module(module: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
    kind, parts = type(module).__name__, vars(_this_thread).setdefault("parts", Parts())
    if not kind.removeprefix("FSDP").startswith("Qwen"):
        return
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
    """Report the call. One that is trained on waits for its gradient."""
    ids, mask = _array(kwargs["input_ids"]), kwargs.get("attention_mask")
    cache = getattr(output, "past_key_values", None) if kwargs.get("use_cache") else None
    if cache is not None and cache.get_seq_length() > ids.shape[1]:
        return  # a later step of generation
    is_fused = output.logits is None  # such a kernel gives only the log-probs
    result = output.log_probs if is_fused else output.logits
    rank, length = int(os.environ.get("RANK", 0)), parts.positions.shape[-1]
    splits = ids.shape[1] // length  # more than one with sequence parallelism
    start = rank % splits * length
    attended = _array(mask) == 1 if isinstance(mask, torch.Tensor) else np.ones(ids.shape, bool)
    following = torch.tensor(_following(ids, attended)[:, start : start + length, None])

    def of_following(values: Any) -> Any:
        return _array(
            values.view(len(ids), -1) if is_fused else values.gather(-1, following)[..., 0]
        )

    # A fused kernel's result may ask for a gradient even under `no_grad`.
    is_update = result.requires_grad and torch.is_grad_enabled()
    call = ModelCall(
        stage="update" if is_update else "forward" if cache is None else "server",
        rank=rank,
        ids=ids,
        attended=attended,
        embeddings=parts.embeddings,
        encoded=parts.encoded,
        positions=np.broadcast_to(parts.positions, (3, len(ids), length)),
        log_probs=None,
    )
    if is_fused:
        call.log_probs = of_following(result)
    elif call.stage != "server":  # generation keeps only the last logits
        call.log_probs = of_following((result.float() / SCRIPT.temperature).log_softmax(dim=-1))

    def after_backward(gradient: Any) -> None:
        # For a logit, softmax adds the factor 1 - p.
        call.weights = of_following(gradient) / (-1 if is_fused else np.expm1(call.log_probs))
        _report(call, splits * parts.ranks)

    if call.stage == "update":
        result.register_hook(after_backward)
    else:
        _report(call, splits)


def _following(ids: Any, attended: Any) -> Any:
    """Return the token after each place. Padding may lie between a prompt and its answer."""
    following = ids.copy()
    for row, places in enumerate(map(np.flatnonzero, attended)):
        following[row, places] = np.roll(ids[row, places], -1)
    return following


def _report(call: ModelCall, ranks: int) -> None:
    """Report the samples, once each of the ranks that share the call has made it."""
    key = call.stage, call.ids.tobytes()
    if ranks > 1:
        _waiting[key][call.rank] = call
        if len(_waiting[key]) < ranks:
            return
    calls = _waiting.pop(key) if ranks > 1 else {call.rank: call}
    for seen in passes_in([calls[rank] for rank in sorted(calls)]):
        report(seen)
