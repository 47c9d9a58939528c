"""The classes of clip that every run covers in full, on each surface that takes clips."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any, get_args

from msgspec.structs import replace

from pixelproof.model.forms import FORMS
from pixelproof.model.scenario import (
    Blank,
    Clip,
    LimitTrial,
    Message,
    Operation,
    Picture,
    Role,
    Row,
    Scenario,
)
from pixelproof.model.surface import Surface
from pixelproof.model.video import Video
from pixelproof.strategies.clips import (
    ASKED,
    COUNTS,
    FRAME_LOOKS,
    LONG_COUNTS,
    OFF_GRID,
    RATES,
    clip_forms,
    frame_sizes,
    named,
)
from pixelproof.strategies.images import DAMAGES, on_grid_sizes
from pixelproof.strategies.names import LISTED_NAMES, NAME_CLASSES, stem

# More frames than any usual cap, such as 64, 128 or 256. A file is sampled down to Qwen's 768.
_LONGEST_LIST, _LONGEST_FILE = 260, 800


def _one_each(clips: Iterable[Clip], **fields: Any) -> Scenario:
    rows = (Row(text=f"Row {number}.", clips=(clip,)) for number, clip in enumerate(clips))
    return Scenario(tuple(rows), **fields)


def _video_of(surface: Surface) -> Video:
    assert surface.video
    return surface.video


def _storages(surface: Surface) -> list[Any]:
    """List the storages to sweep: all, or where another surface does that, the first two."""
    storages = _video_of(surface).storages
    return list(storages[:2] if "forms" in surface.without_sweeps else storages)


def frames(surface: Surface) -> Iterator[Scenario]:
    """Each count and rate in each storage, each way to ask for frames, and a very long clip."""
    video = _video_of(surface)
    for storage in _storages(surface):
        is_sampled = bool(video.grid) and storage != "frames"
        counts = [n for n in COUNTS if n > 1] + list(LONG_COUNTS) if is_sampled else COUNTS
        yield _one_each(Clip(storage, frames=n, rate=rate) for n, rate in zip(counts, cycle(RATES)))
        if is_sampled:
            yield _one_each([Clip(storage, frames=1)])
    for storage in _storages(surface)[:2]:
        yield _one_each(Clip(storage, frames=6, rate=rate) for rate in RATES)
    for storage in _storages(surface)[1:2] if video.grid else ():
        for asked in [*ASKED, {"section": (0.7, 2.3)}]:
            yield _one_each(
                Clip(storage, frames=count, rate=rate, **asked)
                for count, rate in ((12, 4.0), (31, 12.5))
            )
    if "huge" not in surface.without_sweeps:
        for storage in _storages(surface)[:2]:
            count = _LONGEST_FILE if video.grid and storage != "frames" else _LONGEST_LIST
            yield _one_each([Clip(storage, frames=count)])


def sizes(surface: Surface) -> Iterator[Scenario]:
    """Each size beside the others and alone, each resize option, and each look of a frame."""
    video = _video_of(surface)
    on_grid = frame_sizes(video)
    for storage in _storages(surface)[:2]:
        mixed = [
            Clip(storage, size=size, frames=n) for size, n in zip(on_grid + OFF_GRID, cycle((2, 3)))
        ]
        yield _one_each(mixed)
        if video.stretches:
            yield from (_one_each([clip] * 2) for clip in mixed[1:])
            yield _one_each(mixed[1:3])  # equal areas
            yield _one_each(mixed[:3] * 2, shards=2)
            yield _one_each(mixed[:4], shards=2)
        if video.grid:
            side = on_grid[0][0]
            yield _one_each(Clip(storage, size=(n * side, n * side), min_pixels=0) for n in (2, 6))
            yield _one_each([Clip(storage, size=(4 * side, 4 * side), max_pixels=4 * side * side)])
    if "frames" in video.storages and "looks" not in surface.without_sweeps:
        yield _one_each(Clip("frames", **look) for look in FRAME_LOOKS)


def names(surface: Surface) -> Iterator[Scenario]:
    """Each listed name in the plainest form, and each class of name in the others."""
    video, is_swept = _video_of(surface), "names" not in surface.without_sweeps
    few = [NAME_CLASSES[each] for each in ("plain", "space", "cjk", "escaped-space", "brackets")]
    for storage in _storages(surface)[:2]:
        for at, form in enumerate(clip_forms(video, storage, surface.containers[0])):
            if is_swept and FORMS[form].spell and form == FORMS[form].family:
                listed = list(NAME_CLASSES.values() if at else LISTED_NAMES)
            elif is_swept or form == FORMS[form].family:
                listed = few if FORMS[form].spell else few[:1]
            else:
                continue
            clip = Clip(storage, form=form)
            yield _one_each(named(clip, name, stem(name)[:40]) for name in listed)


def layouts(surface: Surface) -> Iterator[Scenario]:
    """Clips beside images and text, in shards and chats; asked twice, written anew, and bad."""
    video, one, other = _video_of(surface), Clip(frames=4), Clip(frames=6, rate=0.5)
    yield _one_each((one, other, Clip(frames=3), one), shards=3)
    if video.images:
        yield from _beside_images(surface, one, replace(other, size=frame_sizes(video)[1]))
    for storage in _storages(surface)[:2]:
        for again in ("unchanged", "rewritten"):
            yield _one_each((Clip(storage, frames=3), Clip(storage, frames=4)), again=again)
    for storage in _storages(surface):
        for damage in DAMAGES:
            bad = Clip(storage, frames=8, damage=damage)
            yield _one_each((Clip(storage), bad, Clip(storage)))
    if video.grid:
        yield _one_each((one, replace(one, max_pixels=50_176)))
        yield _one_each(Clip(_storages(surface)[-1], frames=8, take_frames=n) for n in (0, 2))


def _beside_images(surface: Surface, one: Clip, other: Clip) -> Iterator[Scenario]:
    first, second = (Picture(form="path", size=size) for size in on_grid_sizes(surface)[:2])
    both = Row((first,), "Both.", clips=(one,))
    yield Scenario((both, replace(both, clips=(other,))))
    for blank in get_args(Blank):
        alone = Row((), "Clip.", blank, clips=(one,))
        yield Scenario((Row((), "None.", blank), alone, Row((second,), "Image.", blank), both))
    yield Scenario(
        (Row(clips=(one, other)), Row((first, second), clips=(other, Clip(frames=3), one)))
    )

    def chat(*messages: tuple[Role, str]) -> Row:
        text = "".join(content for _, content in messages)
        return Row(
            images=(first, second)[: text.count("<image>")],
            messages=tuple(Message(*each) for each in messages),
            clips=(other, one)[: text.count("<video>")],
        )

    if "messages" in surface.chat:
        rows = (
            chat(("system", "Be brief."), ("user", "Before.<video>")),
            chat(("user", "Is <video> like <image>, or <video> like <image>?")),
            chat(("user", "<video>One."), ("assistant", "I see."), ("user", "<image><video>Two.")),
        )
        yield Scenario(rows)
    if "tools" in surface.chat:
        replies = ("<image>Closer.", "Nothing.")
        yield Scenario(tuple(chat(("user", "<video>Look."), ("tool", each)) for each in replies))


def operations(surface: Surface) -> Iterator[Scenario]:
    """Each operation across two shards, on clips of equal length and of mixed lengths."""
    for name in surface.operations:
        operation = Operation(name, (2, 1, 4))  # type: ignore[arg-type]
        for counts in ((2,) * 6, (3, 1, 4, 2, 6, 5)):
            clips = (Clip(frames=count) for count in counts)
            yield _one_each(clips, operations=(operation,), shards=2, again="unchanged")


def limits(surface: Surface) -> Iterator[Scenario]:
    """Each limit, set by a clip among a shorter and a longer one."""
    clips = Clip(), Clip(frames=1), Clip(frames=6)
    for trial in get_args(LimitTrial):
        yield _one_each(clips, again=trial)
    yield _one_each([Clip(frames=5, rate=0.2), Clip(frames=7, rate=0.2)], again="limit-at")
