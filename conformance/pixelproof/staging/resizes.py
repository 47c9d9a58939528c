"""Work out how a surface may resize each image, and how many tokens a row then has."""

from dataclasses import replace
from math import prod

from pixelproof.api.forms import FORMS
from pixelproof.api.resize import Chain, Grid, Resize
from pixelproof.api.scenario import MARK, Clip, Picture, Row, Scenario, Size
from pixelproof.api.scenario_parts import clips, turns_of
from pixelproof.api.surface import Surface
from pixelproof.api.tensors import Turn
from pixelproof.api.video import FrameChoice, Video


def options_of(picture: Picture) -> dict[str, int]:
    """Return an image's resize options, with the keys of Qwen's content parts."""
    if picture.resize_to:
        return {"resized_width": picture.resize_to[0], "resized_height": picture.resize_to[1]}
    return {"max_pixels": picture.max_pixels} if picture.max_pixels else {}


def resize_of(picture: Picture, surface: Surface) -> Resize | None:
    """Return the loader's resize under the image's options, followed by the processor's."""
    loader = surface.resizes.get(FORMS[picture.form].family)
    processor = surface.processor_resize
    if loader is None:
        return processor
    if picture.resize_to:
        loader = replace(loader, wanted=picture.resize_to)
    elif picture.max_pixels:
        loader = replace(loader, max_pixels=picture.max_pixels)
    asked = prod(picture.resize_to) if picture.resize_to else picture.max_pixels
    # A processor's least area is no licence to undo the size that a row asked for.
    if processor is None or (isinstance(processor, Grid) and 0 < asked < processor.min_pixels):
        return loader
    return Chain(loader, processor)


def clip_options(clip: Clip, video: Video) -> dict[str, float]:
    """Return a clip's options, with the keys of Qwen's content parts."""
    if video.grid is None:
        return {}
    options = {
        "sample_fps": clip.rate if clip.storage == "frames" else 0,  # a file has its own rate
        "min_pixels": clip.min_pixels,
        "max_pixels": clip.max_pixels,
        "nframes": clip.take_frames,
        "fps": clip.take_rate,
        "max_frames": clip.max_frames,
    }
    section = dict(zip(("video_start", "video_end"), clip.section or (), strict=False))
    return {name: value for name, value in options.items() if value} | section


def sample_of(clip: Clip, video: Video) -> FrameChoice | None:
    options = clip_options(clip, video)
    return video.sample(clip.frames, clip.rate, options, is_list=clip.storage == "frames")


def plain_frame_size(video: Video) -> Size:
    """Return the smallest square with four tokens."""
    side = 2 * video.grid.images.step if video.grid else 56
    return side, side


def fits_double_grid(clip: Clip, video: Video) -> bool:
    if video.grid is None:
        return True
    images = video.grid.images
    least, most = clip.min_pixels or 4 * images.min_pixels, clip.max_pixels or images.max_pixels
    return Grid(2 * images.step, least, most).fits(clip.size)


def are_equally_long(scenario: Scenario, surface: Surface) -> bool:
    """Whether every row comes to the same number of tokens."""
    if surface.processor is None or any(clips(scenario)):
        return False
    return len({token_count(row, surface) for row in scenario.rows}) == 1


def token_count(row: Row, surface: Surface) -> int:
    """Count a row's tokens without its clips, at one for each byte of text."""

    def tokens(picture: Picture) -> int:
        resize = resize_of(picture, surface)
        size = resize.likeliest(picture.size) if resize else picture.size
        return surface.processor.count_tokens(size) if surface.processor else 0

    turns = turns_of(row)
    if surface.processor and surface.processor.default_system and turns[0].role != "system":
        turns = (Turn("system", surface.processor.default_system), *turns)
    text = "".join(turn.role + turn.content.replace(MARK, "") for turn in turns)
    # Four tokens go round each message, and two round each image.
    return len(text.encode()) + 4 * len(turns) + sum(2 + tokens(picture) for picture in row.images)
