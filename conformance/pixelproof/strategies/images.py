"""Pictures: their sizes, their looks, and where they are stored."""

from collections.abc import Collection, Sequence
from typing import Any

from hypothesis import strategies as st

from pixelproof.core.forms import FORMS
from pixelproof.core.misreadings import misread
from pixelproof.core.scenario import MODES_BY_FORMAT, PLAIN, Picture
from pixelproof.core.surface import Size
from pixelproof.strategies.choices import Choose, by_hypothesis
from pixelproof.strategies.names import name_pool, stem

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
        {"format": format, "mode": mode}
        for format, modes in MODES_BY_FORMAT.items()
        for mode in modes
    ),
    *({"format": "JPEG", "orientation": orientation} for orientation in (3, 6, 8)),
    {"format": "PNG", "orientation": 6},
    {"format": "WEBP", "orientation": 2},
]
RESIZE_OPTIONS: list[dict[str, Any]] = [
    {},
    {"max_pixels": 12_544},
    {"max_pixels": 50_176},
    {"resize_to": (112, 84)},
]
DAMAGES = ("missing", "empty", "truncated")
PICTURE_ASPECTS = ("names", "sizes", "large", "looks")

NAMES = name_pool()
_SIDES = range(1, 131)
# None stands for a size that is chosen side by side.
_SMALL_SIZES = (*SMALL, *[None] * 5)
_ALL_SIZES = (*_SMALL_SIZES, *LARGE)
_LOOKS: list[dict[str, Any]] = [{}] * len(LOOKS) + LOOKS
_DAMAGES = ("none",) * 12 + DAMAGES
_PLACES = ("file", "file", "folder", "both", "neither")


def _choose_size(choose: Choose, large: bool) -> Size:
    return choose(_ALL_SIZES if large else _SMALL_SIZES) or (choose(_SIDES), choose(_SIDES))


@st.composite
def image_sizes(draw: st.DrawFn, *, large: bool = True) -> Size:
    """Width and height: on and off the patch grid, degenerate, and if `large` strips and photos."""
    return _choose_size(by_hypothesis(draw), large)


def every_decoy(folder: str, name: str) -> tuple[str, ...]:
    return tuple(misread(f"{folder}/{name}").values())


def choose_picture(
    choose: Choose, forms: Sequence[str], vary: Collection[str], size: Size = (56, 56)
) -> Picture:
    fields: dict[str, Any] = {"form": choose(forms)}
    fields["size"] = _choose_size(choose, "large" in vary) if "sizes" in vary else size
    if "names" in vary and (fields["form"] == PLAIN or FORMS[fields["form"]].spell):
        place = choose(_PLACES)
        name = choose(NAMES) if place in ("file", "both") else ""
        folder = stem(choose(NAMES)) if place in ("folder", "both") else "images"
        decoys = every_decoy(folder, name) if choose((False, True)) else ()
        fields |= {"name": name, "folder": folder, "decoys": decoys}
    if "looks" in vary:
        fields |= choose(_LOOKS)
    if "options" in vary:
        fields |= choose(RESIZE_OPTIONS)
    if "damage" in vary:
        fields["damage"] = choose(_DAMAGES)
    if "drives" in vary:
        fields["other_drive"] = choose((False, True))
    return Picture(**fields)


@st.composite
def pictures(
    draw: st.DrawFn, *, forms: Sequence[str] = (PLAIN,), vary: Collection[str] = PICTURE_ASPECTS
) -> Picture:
    """A picture in one of `forms`. Beyond its default, `vary` takes options, damage and drives."""
    return choose_picture(by_hypothesis(draw), tuple(forms), vary)
