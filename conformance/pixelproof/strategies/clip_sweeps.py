"""The classes of clip that every run covers in full, on each surface that takes clips."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, product
from typing import Any, get_args

from msgspec.structs import replace

from pixelproof.model.forms import FORMS
from pixelproof.model.scenario import (
    Blank,
    Clip,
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
_FEW_COUNTS, _FEW_LONG_COUNTS = (2, 1, 3, 4, 7, 12), (5, 12, 31, 66)


def _one_each(clips: Iterable[Clip], **fields: Any) -> Scenario:
    rows = (Row(text=f"Row {number}.", clips=(clip,)) for number, clip in enumerate(clips))
    return Scenario(tuple(rows), **fields)


def _video_of(surface: Surface) -> Video:
    assert surface.video
    return surface.video


def _is_loader(surface: Surface) -> bool:
    """Whether it is swept in every form. If not, it hands its clips to a loader that is."""
    return "forms" not in surface.without_sweeps


def _storages(surface: Surface) -> list[Any]:
    """List the storages to sweep. The first two are a list or an array, and a video file."""
    return list(_video_of(surface).storages[: None if _is_loader(surface) else 2])


def frames(surface: Surface) -> Iterator[Scenario]:
    """Each count and rate in each storage, each way to ask for frames, and a very long clip."""
    video, is_loader = _video_of(surface), _is_loader(surface)
    for storage in _storages(surface):
        is_sampled = bool(video.grid) and storage != "frames"
        counts: Sequence[int] = COUNTS if is_loader else _FEW_COUNTS
        if is_sampled:
            counts = COUNTS + LONG_COUNTS if is_loader else _FEW_LONG_COUNTS
        rates = cycle(RATES[::-1] if is_sampled else RATES)
        yield _one_each(Clip(storage, frames=count, rate=next(rates)) for count in counts)
    for storage in _storages(surface)[:2] if is_loader else ():
        yield _one_each(
            Clip(storage, frames=count, rate=rate) for count in (6, 24) for rate in RATES
        )
    for storage in _storages(surface)[1:2] if video.grid else ():
        for asked in [*ASKED[0 if is_loader else 2 :], {"section": (0.7, 2.3)}]:
            clips = [
                Clip(storage, frames=31, rate=12.5, **asked),
                Clip(storage, frames=12, rate=4.0, **asked),
            ]
            yield _one_each(clips if is_loader else clips[:1])
    if "huge" not in surface.without_sweeps:
        for storage in _storages(surface)[: 2 if is_loader else 1]:
            count = _LONGEST_FILE if video.grid and storage != "frames" else _LONGEST_LIST
            yield _one_each([Clip(storage, frames=count)])


def sizes(surface: Surface) -> Iterator[Scenario]:
    """Each size beside the others and alone, each resize option, and each look of a frame."""
    video, is_loader = _video_of(surface), _is_loader(surface)
    on_grid = frame_sizes(video)
    every = on_grid + (OFF_GRID if is_loader else OFF_GRID[:1])
    for storage in _storages(surface)[:2]:
        mixed = [Clip(storage, size=size, frames=n) for size, n in zip(every, cycle((2, 3)))]
        yield _one_each(mixed)
        if video.stretches:
            yield from (_one_each([clip] * 2) for clip in mixed[1:])
            yield _one_each(mixed[1:3])  # equal areas
            yield _one_each(mixed[:3] * 2, shards=2)
            yield _one_each(mixed[:4], shards=2)
    side = on_grid[0][0]
    for storage in _storages(surface)[: 2 if is_loader else 1] if video.grid else ():
        pairs = (2, 6, 16) if is_loader else (6,)  # too small, within Qwen's own bounds, too large
        yield _one_each(Clip(storage, size=(n * side, n * side), min_pixels=0) for n in pairs)
        yield _one_each([Clip(storage, size=(4 * side, 4 * side), max_pixels=4 * side * side)])
    if "frames" in video.storages and "looks" not in surface.without_sweeps:
        yield _one_each(Clip("frames", **look) for look in FRAME_LOOKS)


def names(surface: Surface) -> Iterator[Scenario]:
    """Each listed name as a path, each class of name in each family, and a few in other forms."""
    video, is_swept = _video_of(surface), "names" not in surface.without_sweeps
    few = [NAME_CLASSES[each] for each in ("plain", "escaped-space", "space", "cjk")]

    def listed(form: str) -> Sequence[str]:
        is_family = form == FORMS[form].family
        if not FORMS[form].spell:
            return few[:1]
        if not is_swept:
            return few if form == "path" else few[:1] if is_family else ()
        return LISTED_NAMES if form == "path" else list(NAME_CLASSES.values()) if is_family else few

    for storage in _storages(surface)[:2]:
        yield _one_each(
            named(Clip(storage, form=form), name, stem(name)[:40])
            for form in clip_forms(video, storage, surface.containers[0])
            for name in listed(form)
        )


def layouts(surface: Surface) -> Iterator[Scenario]:
    """Clips beside images and text, in shards and chats; asked twice, written anew, and bad."""
    video, one, other = _video_of(surface), Clip(frames=4), Clip(frames=6, rate=0.5)
    is_loader, storages = _is_loader(surface), _storages(surface)
    yield _one_each((one, other, Clip(frames=3)), shards=2, again="unchanged")
    if video.images:
        yield from _beside_images(surface, one, replace(other, size=frame_sizes(video)[1]))
    for storage in storages[:2]:
        yield _one_each([Clip(storage, frames=3)], again="rewritten")
    spoilt = product(storages, DAMAGES) if is_loader else zip(storages, DAMAGES[::2], strict=False)
    for storage, damage in spoilt:
        yield _one_each((Clip(storage, frames=8, damage=damage), Clip(storage)))
    if is_loader and len(storages) > 1:
        yield _one_each((Clip(storages[1], frames=3), Clip(storages[1])), again="unchanged")
    if video.grid:
        yield _one_each((Clip(), Clip(max_pixels=50_176)))


def _beside_images(surface: Surface, one: Clip, other: Clip) -> Iterator[Scenario]:
    first, second = (Picture(form="path", size=size) for size in on_grid_sizes(surface)[:2])
    both = Row((first,), "Both.", clips=(one,))
    yield Scenario((both, replace(both, clips=(other,))))
    for blank in get_args(Blank)[:2]:  # in a parquet, an absent key is a null too
        alone = Row((), "Clip.", blank, clips=(Clip(),))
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
    """Each limit, set by a clip beside a longer one."""
    clips = Clip(), Clip(frames=6)
    for trial in ("limit-below", "limit-in-image"):
        yield _one_each(clips, again=trial)
    yield _one_each([Clip(frames=5, rate=0.2), Clip(frames=7, rate=0.2)], again="limit-at")
