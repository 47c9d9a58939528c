"""The tokens law: placeholders, token types and position ids fit the row's own images."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixelproof.model.laws import Kind
from pixelproof.model.scenario import MARK
from pixelproof.model.tensors import Features, Tensors, Tokens, Turn


class Fault(NamedTuple):
    """A violation, apart from the row that it is in."""

    kind: Kind
    cause: str
    expected: str
    actual: str


def check_tensors(tensors: Tensors, turns: Sequence[Turn], *, cut: bool = False) -> Iterator[Fault]:
    """Check one row. If it was `cut`, some of its text may be gone, and positions start later."""
    if stray := tensors.stray_patches:
        actual = f"{abs(stray)} patches too {'many' if stray > 0 else 'few'}"
        yield Fault("tokens-mismatch", "stray patches", "the patches of the grids", actual)
    if (tokens := tensors.tokens) is None:
        return
    needed = [features.tokens for features in tensors.features]
    found = [len(span) for span in tokens.spans]
    if found != needed:
        expected, actual = f"spans of {needed} placeholders", f"spans of {found} placeholders"
        yield Fault("tokens-mismatch", "placeholders and features", expected, actual)
        return
    if not (tokens.framed or cut):
        expected = "each span between its start and end tokens"
        yield Fault("tokens-mismatch", "unframed span", expected, "a span that lacks one")
    elif not cut:
        yield from check_turns(turns, tokens.turns)
    yield from check_types(tokens)
    yield from check_positions(tokens, tensors.features, cut=cut)


def check_turns(expected: Sequence[Turn], actual: Sequence[Turn]) -> Iterator[Fault]:
    """Check that the messages came in order, with each image where its message put it."""
    if holds_turns(actual, expected):
        return
    moved = holds_turns(without_marks(actual), without_marks(expected))
    kind: Kind = "image-moved" if moved else "text-changed"
    cause = "other place in the chat" if moved else "other messages"
    yield Fault(kind, cause, spell_turns(expected), spell_turns(actual))


def holds_turns(actual: Sequence[Turn], expected: Sequence[Turn]) -> bool:
    """Whether `actual` is `expected`, plus what a template or the model may add."""
    due = list(expected)
    for turn in actual:
        if due and (turn.role, turn.content) == (due[0].role, due[0].content):
            due.pop(0)
        elif turn.role not in ("system", "assistant") or MARK in turn.content:
            return False
    return not due


def without_marks(turns: Sequence[Turn]) -> list[Turn]:
    return [Turn(turn.role, turn.content.replace(MARK, "")) for turn in turns]


def spell_turns(turns: Sequence[Turn]) -> str:
    return ", ".join(f"{turn.role} {turn.content!r}" for turn in turns) or "no message"


def check_types(tokens: Tokens) -> Iterator[Fault]:
    if tokens.types is None:
        return
    placeholders = [position for span in tokens.spans for position in span]
    marked = np.flatnonzero(tokens.types == 1).tolist()
    if len(tokens.types) != tokens.length or marked != placeholders:
        expected = f"the {len(placeholders)} placeholders of {tokens.length} tokens marked"
        astray = len(set(marked) ^ set(placeholders))
        actual = f"{len(marked)} of {len(tokens.types)} marked, and {astray} of another type"
        yield Fault("tokens-mismatch", "token types", expected, actual)


def check_positions(tokens: Tokens, features: Sequence[Features], *, cut: bool) -> Iterator[Fault]:
    if tokens.positions is None:
        return
    actual = np.atleast_2d(tokens.positions)
    in_line = np.arange(tokens.length)[None]
    on_grids = grid_positions(tokens, features)
    # With a grid there are three rows, and a trainer may put the plain count above them.
    shapes = {3: on_grids, 4: np.concatenate([in_line, on_grids])}
    has_grid = any(each.grid for each in features)
    expected = shapes.get(len(actual), on_grids if has_grid else in_line)
    if actual.shape != expected.shape:
        wanted = f"position ids of shape {expected.shape}"
        yield Fault("positions-wrong", "other shape", wanted, f"the shape {actual.shape}")
        return
    if cut:
        actual = actual - actual[:, :1]
    if wrong := np.flatnonzero((actual != expected).any(axis=0)).tolist():
        at = wrong[0]
        yield Fault(
            "positions-wrong",
            "in an image" if any(at in span for span in tokens.spans) else "in the text",
            f"the position {expected[:, at].tolist()} for token {at}",
            f"{actual[:, at].tolist()}, the first of {len(wrong)} that differ",
        )


def grid_positions(tokens: Tokens, features: Sequence[Features]) -> NDArray[Any]:
    """Work out Qwen's three rows of positions.

    Text counts up in all three. An image's tokens take their frame, row and column, added to the
    position at which it starts. The text after it goes on from the highest of those.
    """
    pieces, done, following = [], 0, 0
    for span, each in zip(tokens.spans, features, strict=True):
        if each.grid:
            pieces.append(np.tile(np.arange(span.start - done) + following, (3, 1)))
            following += span.start - done
            pieces.append(np.indices(each.grid).reshape(3, -1) + following)
            done, following = span.stop, following + max(each.grid)
    pieces.append(np.tile(np.arange(tokens.length - done) + following, (3, 1)))
    return np.concatenate(pieces, axis=1)
