"""Clips as they are found in a processor's tensors, and their timing in a row's tokens."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pixelproof.api.tensors import Features, ReturnedClip, Tokens
from pixelproof.checks.tokens import step_positions


class InvertedClip(NamedTuple):
    clip: ReturnedClip
    features: list[Features]  # for each of its spans: one in all, or one for each stamped step
    is_stamped: bool


def with_clocks(found: Sequence[InvertedClip], tokens: Tokens | None) -> list[ReturnedClip]:
    """Add each clip's time stamps or temporal positions, if the row's spans fit its features."""
    needed = [features.tokens for inverted in found for features in inverted.features]
    if tokens is None or needed != [len(span) for span in tokens.clip_spans]:
        return [inverted.clip for inverted in found]
    clips, first = [], 0
    for clip, features, is_stamped in found:
        if is_stamped:
            clip = clip._replace(stamps=tokens.stamps[first : first + len(features)])
        elif tokens.positions is not None and (grid := features[0].grid):
            positions = step_positions(tokens, tokens.clip_spans[first], steps=grid[0])
            clip = clip._replace(positions=positions)
        clips.append(clip)
        first += len(features)
    return clips


def clips_due(found: Sequence[InvertedClip], tokens: Tokens | None) -> int:
    """Count the first clips, as many as a row has spans for."""
    spans_taken = accumulate(len(inverted.features) for inverted in found)
    return sum(1 for taken in spans_taken if tokens and taken <= len(tokens.clip_spans))


def fetched_clip(video: Any, rate: float | None = None) -> ReturnedClip:
    """Report what `fetch_video` gave: levels with their channels first, and perhaps metadata."""
    levels, metadata = video if isinstance(video, tuple) else (video, None)
    frames = np.rint(np.asarray(levels)).clip(0, 255).astype(np.uint8).transpose(0, 2, 3, 1)
    if metadata is None:
        return ReturnedClip(list(frames), rate=rate)
    numbers, own_rate = metadata["frames_indices"], metadata["fps"]
    if rate is None:  # as Transformers works it out
        rate = len(numbers) / metadata["total_num_frames"] * own_rate
    return ReturnedClip(list(frames), [int(number) / own_rate for number in numbers], rate)
