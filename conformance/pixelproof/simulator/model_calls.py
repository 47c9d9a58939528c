"""Find the samples in a call of the model. Several ranks may each have computed a part of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pixelproof.api.trainer import TAG, Stage
from pixelproof.processors.chat import IMAGE_PAD, TURN_END, TURN_START, VIDEO_PAD
from pixelproof.simulator.events import Pass

_START, _END = chr(TURN_START), chr(TURN_END)  # in a text with one character for each token
_OPENING = f"(?:{_START}system\n[^{_END}]*{_END}\n)*{_START}user\n[^{_END}]*?{TAG}"
_ANSWER = f"{_START}assistant\n([^{_END}]*{_END}?)\n?\\Z"
_PADDING = f"({_END}\n?)[{_END}\0]+\\Z"
_MEDIA = (
    (IMAGE_PAD, "pixel_values", "image_grid_thw"),
    (VIDEO_PAD, "pixel_values_videos", "video_grid_thw"),
)


class Encoded(NamedTuple):
    """One image or clip, before and after the vision encoder."""

    patches: Any
    grid: Any
    features: Any


@dataclass(kw_only=True)
class ModelCall:
    """What one rank gave the model, and what it got. Each array starts with the batch's rows."""

    stage: Stage
    rank: int
    ids: Any
    attended: Any
    embeddings: Any
    encoded: list[Encoded]
    # With sequence parallelism, the last axis of these has just the rank's own part of the places.
    positions: Any  # the three rows of the rotary embedding come first
    log_probs: Any  # of the token after each place; None in generation
    weights: Any = None  # how hard the loss pushes each of those up


def passes_in(calls: Sequence[ModelCall]) -> Iterator[Pass]:
    """Yield each sample of a call that these ranks have shared, as each of them had it.

    It is trained on once, by the sum of their gradients. For the others it is a forward pass.
    """
    first = calls[0]
    is_split = first.positions.shape[-1] < first.ids.shape[1]
    weights = None
    if first.weights is not None:
        parts = [call.weights for call in calls]
        weights = np.concatenate(parts, axis=-1) if is_split else np.sum(parts, axis=0)
    for call in calls:
        whole = calls if is_split else [call]
        positions = np.concatenate([part.positions for part in whole], axis=-1)
        stage: Stage = call.stage if call is first else "forward"
        for row, places in _samples(call.ids, call.attended):
            ids = call.ids[row, places]
            inputs, misplaced = _landed(ids, call.embeddings[row, places], call.encoded)
            seen = Pass(stage, call.rank, ids, positions[:, row, places], inputs, misplaced, None)
            if call.log_probs is not None:
                log_probs = np.concatenate([part.log_probs[row] for part in whole])
                seen = seen._replace(log_probs=log_probs[places[:-1]])
            if weights is not None and call is first:
                seen = seen._replace(weights=_of_last_answer(ids, weights[row, places]))
            yield seen


def _samples(ids: Any, attended: Any) -> Iterator[tuple[int, Any]]:
    """Find each sample's row of the tensor, and its places there. A packed row has several.

    A sample starts with the message that has its tag. A trainer's own padding rows have none.
    """
    for row, places in enumerate(map(np.flatnonzero, attended)):
        text = _as_text(ids[row, places])
        starts = [found.start() for found in re.finditer(_OPENING, text)]
        for start, stop in zip(starts, [*starts[1:], len(text)], strict=False):
            sample = re.sub(_PADDING, r"\1", text[start:stop])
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


def _of_last_answer(ids: Any, weights: Any) -> Any:
    """Pick the weights of the last answer's tokens. Each lies on the place before its token."""
    answer = re.search(_ANSWER, _as_text(ids))
    return weights[np.arange(*answer.span(1)) - 1] if answer and answer[1] else None
