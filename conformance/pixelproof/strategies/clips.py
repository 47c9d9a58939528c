"""Clips, and scenarios of rows that hold them."""

from collections.abc import Collection, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from pixelproof.model.forms import FORMS
from pixelproof.model.scenario import (
    CLIP_MARK,
    MARK,
    Blank,
    Clip,
    Message,
    Picture,
    Row,
    Scenario,
    Size,
)
from pixelproof.model.surface import Surface
from pixelproof.model.video import Video
from pixelproof.staging.applicability import WINDOWS, can_hold
from pixelproof.staging.layout import picture_of
from pixelproof.staging.resizes import plain_frame_size
from pixelproof.strategies.aspects import Aspect
from pixelproof.strategies.choices import Choose, seeded_by
from pixelproof.strategies.images import DAMAGES, every_decoy, on_grid_sizes
from pixelproof.strategies.names import choose_name
from pixelproof.strategies.rows import TEXTS, choose_operations

COUNTS = (2, 1, 3, 4, 5, 6, 7, 8, 11, 12, 17)
LONG_COUNTS = (24, 31, 45, 66)  # of files, which are sampled
RATES = (2.0, 1.0, 0.5, 4.0, 3.0, 8.0, 12.5, 24.0, 29.97, 30.0)
ASKED: list[dict[str, Any]] = [
    {"take_frames": 2},
    {"take_frames": 6},
    {"take_rate": 1.0},
    {"take_rate": 5.0},
    {"take_rate": 8.0, "max_frames": 6},
]
FRAME_LOOKS: list[dict[str, Any]] = [{"format": "JPEG"}, {"mode": "L"}, {"mode": "RGBA"}]
OFF_GRID: tuple[Size, ...] = ((57, 85), (100, 75), (30, 40), (3, 60), (1, 1))

_CHANCES: dict[Aspect, int] = {
    "names": 25,
    "sizes": 50,
    "looks": 20,
    "texts": 33,
    "operations": 50,
    "messages": 33,
    "many-images": 50,  # images and further clips beside a row's clip
    "text-only": 15,
    "shards": 33,
    "options": 50,
}


def frame_sizes(video: Video) -> tuple[Size, ...]:
    """List small sizes on the surface's grid: three of whole pairs of steps, then two others."""
    side = plain_frame_size(video)[0]
    whole = (side, side), (2 * side, side), (side, 2 * side)
    return (*whole, (3 * side // 2, side), (5 * side // 2, 5 * side // 2))


def clip_forms(video: Video, storage: str, container: str) -> tuple[str, ...]:
    """List every required form in which this platform and container can give such a clip."""
    return tuple(
        name
        for name, form in FORMS.items()
        if form.family in video.forms_of(storage)
        and can_hold(container, name)
        and (WINDOWS or not form.windows_only)
        and not form.advisory
    )


def named(clip: Clip, name: str, folder: str) -> Clip:
    """Give a clip's files this name and folder, beside every decoy."""
    clip = replace(clip, name=name, folder=folder)
    return replace(clip, decoys=every_decoy(folder, picture_of(clip).name))


def choose_clip_scenario(
    choose: Choose, surface: Surface, vary: Collection[Aspect], again: Sequence[str]
) -> Scenario:
    """Choose rows whose clips share a storage, a form and the names of their options."""
    video = surface.video
    assert video
    choose = seeded_by(choose)  # a scenario has hundreds of choices, and a draw is slow
    varied = {*vary, *(aspect for aspect, odds in _CHANCES.items() if choose(range(100)) < odds)}
    container: Any = choose((surface.containers[0], *surface.containers))
    storage = choose((video.storages[0], *video.storages))
    forms = clip_forms(video, storage, container)
    like = Clip(storage, form=choose((forms[0], choose(forms))))
    if "options" in varied and video.grid and storage != "frames":
        like = replace(like, **choose(ASKED))
    second = choose(again)
    if second == "form":
        second = choose([form for form in forms if form != like.form] or forms)
    sizes = frame_sizes(video)
    sizes = (*sizes, *OFF_GRID[:3]) if "sizes" in varied else (choose(sizes[:3]),)
    # A batch that takes a clip for every row or none takes images in the same way.
    is_strict = any(limit.refusal for limit in surface.limits)
    images = choose((0, 1)) if "many-images" in varied and video.images else 0
    rows = []
    for number in range(choose((1, 1, 2, 3, min(surface.crowd, 24) // 2))):
        counts = 1, images
        if not is_strict and video.images:
            counts = _choose_counts(choose, varied)
        clips = [_choose_clip(choose, like, varied, sizes, video) for _ in range(counts[0])]
        pictures = [Picture(form="path", size=on_grid_sizes(surface)[0])] * counts[1]
        text = f"{choose(TEXTS) if 'texts' in varied else TEXTS[0]} {number}"
        row = Row(tuple(pictures), text, blank=choose(get_args(Blank)), clips=tuple(clips))
        is_chat = "messages" in varied and "messages" in surface.chat
        rows.append(_as_chat(choose, row) if is_chat else row)
    has_operations = "operations" in varied and surface.operations
    return Scenario(
        rows=tuple(rows),
        container=container,
        shards=choose((2, 3)) if "shards" in varied else 1,
        operations=choose_operations(choose, surface.operations) if has_operations else (),
        again=second,
    )


def _choose_counts(choose: Choose, vary: Collection[Aspect]) -> tuple[int, int]:
    """Choose how many clips and images a row has."""
    counts = [(1, 0), (1, 0)]
    if "many-images" in vary:
        counts += [(1, 1), (2, 0), (2, 1), (3, 2), (0, 1)]
    if "text-only" in vary:
        counts.append((0, 0))
    return choose(counts)


def _choose_clip(
    choose: Choose, like: Clip, vary: Collection[Aspect], sizes: Sequence[Size], video: Video
) -> Clip:
    is_list = like.storage == "frames"
    is_sampled = bool(video.grid) and not is_list
    counts = (
        [n for n in COUNTS + LONG_COUNTS if n >= max(like.take_frames, 2)] if is_sampled else COUNTS
    )
    clip = replace(like, frames=choose(counts), rate=choose(RATES), size=choose(sizes))
    if "names" in vary and FORMS[clip.form].spell and choose((True, False)):
        folder = choose(("videos", "videos", None)) or choose_name(choose, as_folder=True)
        clip = named(replace(clip, frames=min(clip.frames, 8)), choose_name(choose), folder)
    if "looks" in vary and is_list:
        clip = replace(clip, **choose([{}, *FRAME_LOOKS]))
    if "damage" in vary:
        clip = replace(clip, damage=choose(("none",) * 6 + DAMAGES))
    return clip


def _as_chat(choose: Choose, row: Row) -> Row:
    """Put the row's images, clips and text in any order, in one turn of the user's or two."""
    pieces = [MARK] * len(row.images) + [CLIP_MARK] * len(row.clips) + [row.text]
    shuffled = [pieces.pop(choose(range(len(pieces)))) for _ in range(len(pieces))]
    cut = choose(range(len(shuffled)))
    earlier = [Message("user", "".join(shuffled[:cut])), Message("assistant", "I see.")]
    messages = (*(earlier if cut else ()), Message("user", "".join(shuffled[cut:])))
    return replace(row, text=TEXTS[0], messages=messages)
