"""The tokens law: placeholders, token types and position ids fit the row's own images and clips."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixelproof.api.kinds import Kind
from pixelproof.api.scenario import CLIP_MARK, MARK
from pixelproof.api.tensors import Features, Needs, Request, Tensors, Tokens, Turn
from pixelproof.checks.violation import Violation


def check_tensors(
    tensors: Tensors, turns: Sequence[Turn], *, cut: bool = False
) -> Iterator[Violation]:
    """Check one row. If it was `cut`, some of its text may be gone, and positions start later."""
    if stray := tensors.stray_patches:
        actual = f"{abs(stray)} patches too {'many' if stray > 0 else 'few'}"
        yield Violation("tokens-mismatch", "stray patches", "the patches of the grids", actual)
    if (tokens := tensors.tokens) is None:
        return
    needed = [features.tokens for features in tensors.features]
    found = [len(span) for span in tokens.spans]
    if found != needed:
        expected, actual = f"spans of {needed} placeholders", f"spans of {found} placeholders"
        signature = "too few" if sum(found) < sum(needed) else "too many"
        yield Violation("tokens-mismatch", "placeholders and features", expected, actual, signature)
        return
    needed = [features.tokens for features in tensors.clip_features]
    found = [len(span) for span in tokens.clip_spans]
    if found != needed:
        expected, actual = (f"spans of {counts} video placeholders" for counts in (needed, found))
        yield Violation("tokens-mismatch", "video placeholders and features", expected, actual)
        return
    if not (tokens.framed or cut):
        expected = "each span between its start and end tokens"
        yield Violation("tokens-mismatch", "unframed span", expected, "a span that lacks one")
    elif not cut:
        yield from check_turns(turns, tokens.turns)
    yield from check_types(tokens)
    yield from check_positions(tokens, tensors.features + tensors.clip_features, cut=cut)


def check_needs(
    needs: Needs, tokens: Tokens | None, request: Request | None
) -> Iterator[Violation]:
    """Check that nothing is absent which the model cannot do without."""
    if tokens and needs.token_types and tokens.spans and tokens.types is None:
        expected = "token types, which tell the model where its images are"
        yield Violation("input-missing", "token types", expected, "none")
    if tokens and needs.position_rows:
        rows = 0 if tokens.positions is None else len(np.atleast_2d(tokens.positions))
        if rows < needs.position_rows:  # any other shape is for `check_positions`
            expected = f"{needs.position_rows} rows of position ids"
            yield Violation("input-missing", "rows of position ids", expected, f"{rows} rows")
    if request and needs.clip_metadata and any(clip.times is None for clip in request.clips):
        expected = "each clip with its metadata, from which the engine takes its times"
        yield Violation(
            "input-missing", "clip metadata", expected, "bare frames, sent to the server"
        )


def check_turns(expected: Sequence[Turn], actual: Sequence[Turn]) -> Iterator[Violation]:
    """Check that the messages came in order, with each image where its message put it."""
    if contains_turns(actual, expected):
        return
    moved = contains_turns(without_marks(actual), without_marks(expected))
    kind: Kind = "image-moved" if moved else "text-changed"
    cause = "other place in the chat" if moved else "other messages"
    yield Violation(kind, cause, format_turns(expected), format_turns(actual))


def contains_turns(actual: Sequence[Turn], expected: Sequence[Turn]) -> bool:
    """Whether `actual` is `expected`, plus what a template or the model may add."""
    due = _with_clips_joined(expected)
    for turn in _with_clips_joined(actual):
        if due and (turn.role, turn.content) == (due[0].role, due[0].content):
            due.pop(0)
        elif turn.role not in ("system", "assistant") or MARK in turn.content:
            return False
    return not due


def _with_clips_joined(turns: Sequence[Turn]) -> list[Turn]:
    """Make one mark of adjacent clips: the text does not show where one's steps end."""
    return [Turn(turn.role, re.sub(f"({CLIP_MARK})+", CLIP_MARK, turn.content)) for turn in turns]


def without_marks(turns: Sequence[Turn]) -> list[Turn]:
    return [Turn(turn.role, re.sub(f"{MARK}|{CLIP_MARK}", "", turn.content)) for turn in turns]


def format_turns(turns: Sequence[Turn]) -> str:
    return ", ".join(f"{turn.role} {turn.content!r}" for turn in turns) or "no message"


def check_types(tokens: Tokens) -> Iterator[Violation]:
    if tokens.types is None:
        return
    for mark, spans in ((1, tokens.spans), (2, tokens.clip_spans)):
        placeholders = [position for span in spans for position in span]
        marked = np.flatnonzero(tokens.types == mark).tolist()
        if tokens.types.shape != (tokens.length,) or (
            marked != placeholders and (mark == 1 or spans)
        ):
            expected = f"the {len(placeholders)} placeholders of {tokens.length} tokens marked"
            astray = len(set(marked) ^ set(placeholders))
            actual = f"{len(marked)} of {len(tokens.types)} marked, and {astray} of another type"
            signature = "some marked" if marked else "none marked"
            yield Violation("tokens-mismatch", "token types", expected, actual, signature)
            return


def check_positions(
    tokens: Tokens, features: Sequence[Features], *, cut: bool
) -> Iterator[Violation]:
    if tokens.positions is None:
        return
    actual = np.atleast_2d(tokens.positions)
    in_line = np.arange(tokens.length)[None]
    on_grids = grid_positions(tokens, features)
    # With a grid there are three rows, and a trainer may put the plain count above them.
    shapes = {3: on_grids, 4: np.concatenate([in_line, on_grids])}
    has_grid = any(feature.grid for feature in features)
    expected = shapes.get(len(actual), on_grids if has_grid else in_line)
    if actual.shape != expected.shape:
        wanted = f"position ids of shape {expected.shape}"
        yield Violation("positions-wrong", "other shape", wanted, f"the shape {actual.shape}")
        return
    if cut:
        actual = actual - actual[:, :1]
    if wrong := np.flatnonzero((actual != expected).any(axis=0)).tolist():
        at = wrong[0]
        cause = "in an image" if any(at in span for span in tokens.spans) else "in the text"
        if any(at in span for span in tokens.clip_spans):
            cause = "in a clip"
        overlapping = grid_positions(tokens, features, past_time=False)
        if np.array_equal(actual, np.concatenate([expected[:-3], overlapping])):
            cause = "text within a clip's time"
        yield Violation(
            "positions-wrong",
            cause,
            f"the position {expected[:, at].tolist()} for token {at}",
            f"{actual[:, at].tolist()}, the first of {len(wrong)} that differ",
            signature=f"wrong on the axes {(actual != expected)[-3:, at].tolist()}",
        )


def grid_positions(
    tokens: Tokens, features: Sequence[Features], *, past_time: bool = True
) -> NDArray[Any]:
    """Work out Qwen's three rows of positions.

    Text counts up in all three. An image's tokens take their frame, row and column, added to the
    position at which it starts. The text after it goes on from the highest of those, or with
    `past_time=False` from the highest row or column. `features` has the images', then the clips'.
    """
    pieces, done, following = [], 0, 0
    spans = zip(tokens.spans + tokens.clip_spans, features, strict=True)
    for span, span_features in sorted(spans, key=lambda pair: pair[0].start):
        if span_features.grid:
            pieces.append(np.tile(np.arange(span.start - done) + following, (3, 1)))
            following += span.start - done
            grid = np.indices(span_features.grid).reshape(3, -1)
            if span in tokens.clip_spans:  # whether its steps are well spaced is a matter of timing
                grid[0] = np.take(step_positions(tokens, span, span_features.grid[0]), grid[0])
            pieces.append(grid + following)
            done, following = span.stop, following + int(grid[0 if past_time else 1 :].max()) + 1
    pieces.append(np.tile(np.arange(tokens.length - done) + following, (3, 1)))
    return np.concatenate(pieces, axis=1)


def step_positions(tokens: Tokens, span: range, steps: int) -> list[int]:
    """Return the temporal position that each step of a clip was given, counted from the first."""
    rows = np.atleast_2d(tokens.positions)
    if len(rows) < 3 or rows.shape[1:] != (tokens.length,):
        return list(range(steps))
    times = rows[-3, span.start : span.stop : len(span) // steps]
    return (times - times[0]).tolist()
