"""Reduce a failing scenario to one from which nothing more can be taken.

A call costs far more than a row, so rows go by halves; Hypothesis's own shrinker would spend
hundreds of calls on the same job, and could not start from a sweep or a case.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any, TypeVar

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields, replace

from pixelproof.api.forms import FORMS
from pixelproof.api.scenario import CLIP_MARK, MARK, PLAIN, Clip, Message, Picture, Row, Scenario
from pixelproof.api.scenario_parts import map_clips, map_pictures, with_form

T = TypeVar("T")
S = TypeVar("S", bound=Struct)


def shrink(scenario: Scenario, fails: Callable[[Scenario], bool], row: int | None) -> Scenario:
    """Return the simplest scenario that still fails. `row` was blamed, and is tried alone first."""
    tried = {scenario}
    hint = [] if row is None else [replace(scenario, rows=(scenario.rows[row],))]
    candidates: Iterator[Scenario] = chain(hint, _simpler_scenarios(scenario))
    while (candidate := next(candidates, None)) is not None:
        if candidate not in tried:
            tried.add(candidate)
            if fails(candidate):
                scenario, candidates = candidate, _simpler_scenarios(candidate)
    return scenario


def _shorter(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Yield the items without one half, then without one quarter, and so on down to one item."""
    span = (len(items) + 1) // 2
    while span:
        for start in range(0, len(items), span):
            yield (*items[:start], *items[start + span :])
        span //= 2


def _changed(value: S, **changes: Any) -> Iterator[S]:
    with suppress(ValueError):  # such as a CMYK PNG
        changed = replace(value, **changes)
        getattr(changed, "__post_init__", lambda: None)()
        yield changed


def _defaults(value: S, *, keeping: Collection[str] = ()) -> Iterator[S]:
    """Yield the value with every field back at its default, then with one at a time."""
    defaults = {
        field.name: field.default
        for field in fields(value)
        if field.default not in (NODEFAULT, getattr(value, field.name))
        and field.name not in keeping
    }
    for changes in (defaults, *({name: default} for name, default in defaults.items())):
        yield from _changed(value, **changes)


def _each(items: tuple[T, ...], simpler: Callable[[T], Iterator[T]]) -> Iterator[tuple[T, ...]]:
    for at, item in enumerate(items):
        for candidate in simpler(item):
            yield (*items[:at], candidate, *items[at + 1 :])


def _simpler_scenarios(scenario: Scenario) -> Iterator[Scenario]:
    for rows in filter(None, _shorter(scenario.rows)):
        yield replace(scenario, rows=rows)
    yield from _defaults(scenario)
    if scenario.again in FORMS:  # the fault may lie in the second form alone
        yield replace(with_form(scenario, scenario.again), again="")
    yield with_form(scenario, PLAIN)
    yield map_pictures(scenario, lambda picture: Picture(form=picture.form, size=picture.size))
    yield map_pictures(scenario, lambda picture: replace(picture, size=(56, 56)))
    yield map_clips(scenario, lambda clip: Clip(clip.storage, frames=clip.frames, rate=clip.rate))
    for operations in _shorter(scenario.operations):
        yield replace(scenario, operations=operations)
    for rows in _each(scenario.rows, _simpler_rows):
        yield replace(scenario, rows=rows)
    for operations in _each(scenario.operations, _defaults):
        yield replace(scenario, operations=operations)
    for training in _defaults(scenario.training):
        yield replace(scenario, training=training)
    for overrides in _shorter(scenario.training.overrides):
        yield replace(scenario, training=replace(scenario.training, overrides=overrides))
    for stops in _shorter(scenario.training.stops):
        yield replace(scenario, training=replace(scenario.training, stops=stops))
    for decoys in _shorter(scenario.data_decoys):
        yield replace(scenario, data_decoys=decoys)
    yield from _shorter_names(scenario, "data_name", "data_folder")
    if scenario.shards > 2:
        yield replace(scenario, shards=2)


def _simpler_rows(row: Row) -> Iterator[Row]:
    for kept in _shorter(range(len(row.images))):
        if kept or row.messages or row.clips:
            images = tuple(row.images[at] for at in kept)
            yield replace(row, images=images, messages=_with_marks(row.messages, MARK, kept))
    for kept in _shorter(range(len(row.clips))):
        if kept or row.messages or row.images:
            clips = tuple(row.clips[at] for at in kept)
            yield replace(row, clips=clips, messages=_with_marks(row.messages, CLIP_MARK, kept))
    yield from _defaults(row, keeping=("images", "clips"))
    for columns in _shorter(row.columns):
        yield replace(row, columns=columns)
    for kept in filter(None, _shorter(range(len(row.messages)))):
        yield from _with_messages(row, kept)
    for messages in _each(row.messages, _simpler_messages):
        yield replace(row, messages=messages)
    for images in _each(row.images, _simpler_pictures):
        yield replace(row, images=images)
    for clips in _each(row.clips, _simpler_clips):
        yield replace(row, clips=clips)


def _with_marks(messages: Sequence[Message], mark: str, kept: Sequence[int]) -> tuple[Message, ...]:
    """Return the messages with only these of the marks."""
    positions = count()
    return tuple(
        replace(
            message,
            content=re.sub(
                mark, lambda _: mark if next(positions) in kept else "", message.content
            ),
        )
        for message in messages
    )


def _with_messages(row: Row, kept: Sequence[int]) -> Iterator[Row]:
    """Yield the row with only these messages and their media, if that is still a conversation."""

    def of_kept(media: tuple[T, ...], mark: str) -> tuple[T, ...]:
        owners = [
            at
            for at, message in enumerate(row.messages)
            for _ in range(message.content.count(mark))
        ]
        return tuple(item for item, owner in zip(media, owners, strict=False) if owner in kept)

    return _changed(
        row,
        images=of_kept(row.images, MARK),
        clips=of_kept(row.clips, CLIP_MARK),
        messages=tuple(row.messages[at] for at in kept),
    )


def _simpler_messages(message: Message) -> Iterator[Message]:
    yield replace(
        message, content="".join(re.findall(f"{MARK}|{CLIP_MARK}", message.content)) + "Look."
    )


def _simpler_pictures(picture: Picture) -> Iterator[Picture]:
    yield from _defaults(picture)
    if picture.form != PLAIN:
        yield replace(picture, form=FORMS[picture.form].family)
    yield from _changed(picture, format="PNG", mode="RGB", extra="none", orientation=1)
    if picture.size != (56, 56):
        yield replace(picture, size=(84, 84))
    if picture.size not in ((56, 56), (84, 84)):  # a square reads better
        yield replace(picture, size=(84, 56))
    for decoys in _shorter(picture.decoys):
        yield replace(picture, decoys=decoys)
    if not picture.name and picture.folder != "images":  # a file name reads better
        yield from _changed(picture, name=f"{picture.folder}.png", folder="images")
    yield from _shorter_names(picture, "name", "folder")


def _simpler_clips(clip: Clip) -> Iterator[Clip]:
    yield from _defaults(clip)
    if clip.form != PLAIN:
        yield replace(clip, form=FORMS[clip.form].family)
    for frames in (3, 4, 6, clip.frames // 2, clip.frames - 2, clip.frames - 1):
        if 2 < frames < clip.frames:
            yield replace(clip, frames=frames)
    if clip.rate not in (1, 2):
        yield replace(clip, rate=1.0)
    for decoys in _shorter(clip.decoys):
        yield replace(clip, decoys=decoys)
    yield from _shorter_names(clip, "name", "folder")


def _shorter_names(value: S, *names: str) -> Iterator[S]:
    for field in fields(value):
        name = getattr(value, field.name)
        if field.name in names and name != field.default:
            stem = name.removesuffix(".png")
            for letters in filter(None, _shorter(stem)):
                yield from _changed(value, **{field.name: "".join(letters) + name[len(stem) :]})
