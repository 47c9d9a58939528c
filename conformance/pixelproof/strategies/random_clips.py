"""Clips: their lengths, rates and sizes, and the options that sample their frames."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from pixelproof.api.forms import FORMS
from pixelproof.api.scenario import Clip, Size
from pixelproof.api.video import Video
from pixelproof.staging.layout import picture_of
from pixelproof.staging.resizes import plain_frame_size
from pixelproof.strategies.aspects import Aspect
from pixelproof.strategies.choices import Choose
from pixelproof.strategies.names import choose_name
from pixelproof.strategies.random_images import DAMAGES, every_decoy

COUNTS = (2, 1, 3, 4, 5, 6, 7, 8, 11, 12, 17)
LONG_COUNTS = (24, 31, 45, 66)  # of files, which are sampled
RATES = (2.0, 1.0, 0.5, 4.0, 3.0, 8.0, 12.5, 24.0, 29.97, 30.0)
SAMPLING_OPTIONS: list[dict[str, Any]] = [
    {"take_frames": 2},
    {"take_frames": 6},
    {"take_rate": 1.0},
    {"take_rate": 5.0},
    {"take_rate": 8.0, "max_frames": 6},
]
FRAME_LOOKS: list[dict[str, Any]] = [{"format": "JPEG"}, {"mode": "L"}, {"mode": "RGBA"}]
OFF_GRID: tuple[Size, ...] = ((57, 85), (100, 75), (30, 40), (3, 60), (1, 1))


def frame_sizes(video: Video) -> tuple[Size, ...]:
    """List small sizes on the surface's grid. The first three also fit a grid twice as coarse."""
    side = plain_frame_size(video)[0]
    whole = (side, side), (2 * side, side), (side, 2 * side)
    return (*whole, (3 * side // 2, side), (5 * side // 2, 5 * side // 2))


def is_sampled(clip: Clip, video: Video) -> bool:
    """Whether the surface picks some of the clip's frames, and takes options for that."""
    return bool(video.grid) and clip.storage != "frames"


def named_clip(clip: Clip, name: str, folder: str) -> Clip:
    """Give a clip's files this name and folder, with every decoy beside them."""
    clip = replace(clip, name=name, folder=folder)
    return replace(clip, decoys=every_decoy(folder, picture_of(clip).name))


def choose_template(
    choose: Choose, video: Video, storage: Any, forms: Sequence[str], vary: Collection[Aspect]
) -> Clip:
    """Choose what all clips of a scenario share, since one column of a data file contains them."""
    clip = Clip(
        storage, form=choose((forms[0], choose(forms))), size=choose(frame_sizes(video)[:3])
    )
    if "options" in vary and is_sampled(clip, video):
        return replace(clip, **choose(SAMPLING_OPTIONS))
    return clip


def choose_clip(choose: Choose, video: Video, template: Clip, vary: Collection[Aspect]) -> Clip:
    counts: Sequence[int] = COUNTS
    if is_sampled(template, video):
        counts = [n for n in COUNTS + LONG_COUNTS if n >= max(template.take_frames, 2)]
    clip = replace(template, frames=choose(counts), rate=choose(RATES))
    if "sizes" in vary:
        clip = replace(clip, size=choose((*frame_sizes(video), *OFF_GRID[:3])))
    if "names" in vary and FORMS[clip.form].reference_to and choose((True, False)):
        folder = choose(("videos", "videos", None)) or choose_name(choose, as_folder=True)
        clip = named_clip(replace(clip, frames=min(clip.frames, 8)), choose_name(choose), folder)
    if "looks" in vary and clip.storage == "frames":
        clip = replace(clip, **choose([{}, *FRAME_LOOKS]))
    if "damage" in vary:
        clip = replace(clip, damage=choose(("none",) * 6 + DAMAGES))
    return clip
