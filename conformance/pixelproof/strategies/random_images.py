"""Images: their sizes, their looks, and where they are stored."""

import math
from collections.abc import Collection, Sequence
from math import ceil
from typing import Any, get_args

from hypothesis import strategies as st

from pixelproof.api.forms import FORMS
from pixelproof.api.misreadings import misread
from pixelproof.api.resize import Grid
from pixelproof.api.scenario import FORMATS_BY_EXTRA, PLAIN, Content, Damage, Picture, Size, Via
from pixelproof.api.surface import Surface
from pixelproof.strategies.aspects import Aspect, check_aspects, check_forms
from pixelproof.strategies.choices import Choose, strategy_of
from pixelproof.strategies.names import choose_name

SIZE_CLASSES: dict[str, tuple[Size, ...]] = {
    "on-grid": ((56, 56), (84, 56), (56, 84), (112, 28), (28, 112), (84, 84)),
    "off-grid": ((57, 85), (85, 57), (55, 56), (30, 40), (100, 75)),
    "one-pixel": ((1, 1),),
    "line": ((1, 40), (40, 1)),
    "side-of-3": ((3, 3), (3, 60), (60, 3)),
    "strip": ((10, 600), (600, 10)),
    "photo": ((640, 480), (448, 672)),
}
LARGE = SIZE_CLASSES["strip"] + SIZE_CLASSES["photo"]
SMALL = tuple(size for sizes in SIZE_CLASSES.values() for size in sizes if size not in LARGE)
LOOKS: list[dict[str, Any]] = [
    *(
        {"format": format, "mode": mode, "extra": extra}
        for extra, formats in FORMATS_BY_EXTRA.items()
        for format, modes in formats.items()
        for mode in modes
    ),
    *({"format": "JPEG", "orientation": orientation} for orientation in (3, 6, 8)),
    {"format": "PNG", "orientation": 6},
    {"format": "WEBP", "orientation": 2},
]
CONTENTS: list[dict[str, Any]] = [
    *({"content": content} for content in get_args(Content)[1:]),
    {"content": "ink", "mode": "RGBA"},
]
HUGE = (
    Picture(size=(3840, 2160), content="text"),  # a 4K screenshot
    Picture(size=(4032, 3024), format="JPEG"),  # a phone's photo
)
RESIZE_OPTIONS: list[dict[str, Any]] = [
    {},
    {"max_pixels": 12_544},
    {"max_pixels": 50_176},
    {"resize_to": (112, 84)},
]
DAMAGES: tuple[Damage, ...] = ("missing", "empty", "truncated")
PICTURE_ASPECTS: tuple[Aspect, ...] = ("names", "sizes", "large", "looks", "contents")

_SIDES = range(1, 131)
# None stands for a size that is chosen side by side.
_SMALL_SIZES = (*SMALL, *[None] * 5)
_ALL_SIZES = (*_SMALL_SIZES, *LARGE)
_LOOKS: list[dict[str, Any]] = [{}] * len(LOOKS) + LOOKS
_DAMAGES = ("none",) * 12 + DAMAGES
_PLACES = ("file", "file", "folder", "both", "neither")


def on_grid_sizes(surface: Surface) -> tuple[Size, ...]:
    """List small sizes that the surface's processor leaves as they are, if it leaves any."""
    resize = surface.processor_resize
    if not isinstance(resize, Grid):
        return SIZE_CLASSES["on-grid"]
    side = ceil(math.sqrt(resize.min_pixels) / resize.step)  # of the least square, in steps
    shapes = [(side, side), (side + 1, side), (side, side + 1)]
    shapes += [(2 * side, ceil(side / 2)), (ceil(side / 2), 2 * side), (side + 1, side + 1)]
    return tuple((across * resize.step, down * resize.step) for across, down in shapes)


def sizes_near_grid(surface: Surface) -> tuple[Size, ...]:
    """List the processor's own sizes, and those beside them that have to be rounded."""
    resize, on_grid = surface.processor_resize, on_grid_sizes(surface)
    if not isinstance(resize, Grid):
        return () if resize is None else (resize.likeliest((56, 56)),)
    (side, _), half = on_grid[1], resize.step // 2
    return (*on_grid, (side - 1, side), (side + half, side + half), (side + half + 1, side + 1))


def _choose_size(choose: Choose, large: bool) -> Size:
    return choose(_ALL_SIZES if large else _SMALL_SIZES) or (choose(_SIDES), choose(_SIDES))


def image_sizes(*, large: bool = True) -> st.SearchStrategy[Size]:
    """Draw a width and height: on and off the patch grid, tiny, and if `large` a strip or photo."""
    return strategy_of(lambda choose: _choose_size(choose, large))


def every_decoy(folder: str, name: str) -> tuple[str, ...]:
    return tuple(misread(f"{folder}/{name}").values())


def uniform_sizes(size: Size) -> dict[str, tuple[Size, ...]]:
    """List sizes that are alike in one respect, for each respect. `size` is not square."""
    width, height = size
    return {
        "size": (size,),
        "area": (size, (height, width)),
        "width": (size, (width, width), (width, 2 * height)),
        "height": (size, (height, height), (2 * width, height)),
        "grid": (size, (width + 1, height - 2), (width - 3, height + 4)),
    }


def choose_picture(
    choose: Choose,
    forms: Sequence[str],
    vary: Collection[Aspect],
    sizes: Sequence[Size] = ((56, 56),),
) -> Picture:
    """Choose an image. It has one of `sizes`, unless sizes vary."""
    fields: dict[str, Any] = {"form": choose(forms)}
    fields["size"] = _choose_size(choose, "large" in vary) if "sizes" in vary else choose(sizes)
    if "names" in vary and (fields["form"] == PLAIN or FORMS[fields["form"]].reference_to):
        place = choose(_PLACES)
        name = choose_name(choose) if place in ("file", "both") else ""
        folder = choose_name(choose, as_folder=True) if place in ("folder", "both") else "images"
        decoys = every_decoy(folder, name) if choose((False, True)) else ()
        fields |= {"name": name, "folder": folder, "decoys": decoys}
        if fields["form"] in (PLAIN, "path", "relative", "hf-path"):
            fields["via"] = choose(("direct",) * 11 + get_args(Via))
    if "contents" in vary:
        fields |= choose([{}, *CONTENTS[:-1]])
    if "looks" in vary:
        fields |= choose(_LOOKS)
    if "sharing" in vary:
        fields |= {"same": choose((1, 1, 2, 0)), "same_file": choose((False, True))}
    if "options" in vary:
        fields |= choose(RESIZE_OPTIONS)
    if "damage" in vary:
        fields["damage"] = choose(_DAMAGES)
    if "drives" in vary:
        fields["other_drive"] = choose((False, True))
    return Picture(**fields)


def pictures(
    *, forms: Sequence[str] = (PLAIN,), vary: Collection[Aspect] = PICTURE_ASPECTS
) -> st.SearchStrategy[Picture]:
    """Draw an image in one of `forms`. `vary` also takes options, damage and drives."""
    check_forms(forms)
    check_aspects(vary)
    return strategy_of(lambda choose: choose_picture(choose, tuple(forms), vary))
