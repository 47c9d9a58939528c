"""The classes of input that every run covers in full before it searches at random.

Each sweep yields scenarios of images, of clips, or of both: whatever the surface takes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import Any, get_args

from msgspec.structs import replace

from pixelproof.api.forms import FEATURE_FAMILIES, FORMS
from pixelproof.api.scenario import (
    Blank,
    Clip,
    Operation,
    Picture,
    Row,
    Scenario,
    Via,
)
from pixelproof.api.surface import Surface
from pixelproof.api.video import Video
from pixelproof.strategies.names import LISTED_NAMES, NAME_CLASSES, stem
from pixelproof.strategies.random_clips import (
    COUNTS,
    FRAME_LOOKS,
    LONG_COUNTS,
    OFF_GRID,
    RATES,
    SAMPLING_OPTIONS,
    frame_sizes,
    is_sampled,
    named_clip,
)
from pixelproof.strategies.random_images import (
    CONTENTS,
    DAMAGES,
    HUGE,
    LARGE,
    LOOKS,
    RESIZE_OPTIONS,
    SIZE_CLASSES,
    SMALL,
    every_decoy,
    on_grid_sizes,
    sizes_near_grid,
    uniform_sizes,
)
from pixelproof.strategies.random_rows import COLUMNS, TEXTS
from pixelproof.strategies.random_scenarios import families_for
from pixelproof.strategies.sweep_parts import (
    Item,
    in_every_form,
    one_each,
    plain_clips,
    plain_forms,
    plain_items,
    plainest_but,
    row_of,
    two_clips,
)

_SIZES_FOR_OPTIONS = ((200, 150), (57, 85), (10, 600))
_FEW_NAMES = tuple(
    NAME_CLASSES[name_class] for name_class in ("plain", "space", "escaped-space", "cjk")
)
_FEW_COUNTS, _FEW_LONG_COUNTS = (2, 1, 3, 4, 7, 12), (5, 12, 31, 66)
# More frames than any usual cap, such as 64, 128 or 256. A file is sampled down to Qwen's 768.
_LONGEST_LIST, _LONGEST_FILE = 260, 800


def _swept_families(surface: Surface) -> list[str]:
    return plain_forms(surface) if in_every_form(surface) else plain_forms(surface)[:1]


def _named(item: Item, name: str, **fields: Any) -> Item:
    """Give a file and its folder the name, with every decoy beside them."""
    has_one_mark = re.fullmatch(r"a[^\w\s.]b\.png", name)  # the folder then starts with the mark
    folder = f"{name[1]}a" if has_one_mark else stem(name)[:40]
    if isinstance(item, Clip):
        return named_clip(replace(item, **fields), name, folder)
    return replace(item, name=name, folder=folder, decoys=every_decoy(folder, name), **fields)


def names(surface: Surface, drives: int = 1) -> Iterator[Scenario]:
    """Each listed name in each family, and each class of name in each of its forms."""
    every_form = in_every_form(surface)
    name_lists = LISTED_NAMES, tuple(NAME_CLASSES.values()), _FEW_NAMES
    for item in plain_items(surface):
        clip = item if isinstance(item, Clip) else None
        families = families_for(surface, clip)
        for name, form in FORMS.items():
            is_variant = every_form and form.family in families and not (clip and form.advisory)
            if not (name in families or is_variant):
                continue
            is_main = name in families if every_form else name == families[0]
            # Clips are slow, so they get the next shorter list, except as a loader's plain path.
            shorter = bool(clip) and not (every_form and name == "path")
            listed = name_lists[(not is_main) + shorter][: None if form.reference_to else 2]
            yield one_each(_named(item, file_name, form=name) for file_name in listed)
            if drives > 1 and name in ("path", "uri") and not clip:
                far = (
                    _named(item, file_name, form=name, other_drive=True)
                    for file_name in name_lists[1]
                )
                yield one_each(far)


def paths(surface: Surface) -> Iterator[Scenario]:
    """Paths through `.`, `..` and symbolic links."""
    for form in plain_forms(surface):
        ways: Sequence[Via] = ["link"] if form == "uri" else get_args(Via)[1:]
        if form in ("path", "relative", "hf-path", "uri"):
            yield one_each(
                Picture("a.png", form=form, via=via, decoys=("dots-collapsed",)) for via in ways
            )


def looks(surface: Surface) -> Iterator[Scenario]:
    """Each mode, format and rotation in each family, and again in the next family."""
    families = _swept_families(surface)
    for form, following in zip(families, [*families[1:], ""], strict=False):
        yield one_each(
            (Picture(form=form, size=(84, 56), **look) for look in LOOKS), again=following
        )
    if surface.takes_images:
        for size in ((84, 56), (300, 200)):  # each twice, so that a swap of two drawings shows
            yield one_each(Picture(size=size, **content) for content in CONTENTS * 2)
        yield one_each([Picture(size=(640, 480), content="drawing")] * 2)
    if surface.video and "frames" in surface.video.storages:
        yield one_each(Clip("frames", **look) for look in FRAME_LOOKS)


def huge(surface: Surface) -> Iterator[Scenario]:
    """A 4K screenshot, a 12-megapixel photo and a very long clip, each alone."""
    if surface.takes_images:  # a processor takes seconds for each, so it gets only the larger
        yield from (one_each([picture]) for picture in (HUGE[1:] if surface.processor else HUGE))
    for clip in plain_clips(surface, 2 if in_every_form(surface) else 1):
        is_cut = surface.video and is_sampled(clip, surface.video)
        yield one_each([replace(clip, frames=_LONGEST_FILE if is_cut else _LONGEST_LIST)])


def frames(surface: Surface) -> Iterator[Scenario]:
    """Each frame count and rate in each storage, and each option that samples frames."""
    video, every_form = surface.video, in_every_form(surface)
    if not video:
        return
    for clip in plain_clips(surface, None):
        counts: Sequence[int] = COUNTS if every_form else _FEW_COUNTS
        rates = cycle(RATES)
        if is_sampled(clip, video):
            counts = COUNTS + LONG_COUNTS if every_form else _FEW_LONG_COUNTS
            rates = cycle(RATES[::-1])
        yield one_each(replace(clip, frames=count, rate=next(rates)) for count in counts)
    for clip in plain_clips(surface) if every_form else ():
        yield one_each(replace(clip, frames=n, rate=rate) for n in (6, 24) for rate in RATES)
    for clip in plain_clips(surface)[1:] if video.grid else ():
        for options in [*SAMPLING_OPTIONS[0 if every_form else 2 :], {"section": (0.7, 2.3)}]:
            lengths = ((31, 12.5), (12, 4.0))[: 2 if every_form else 1]
            yield one_each(replace(clip, frames=n, rate=rate, **options) for n, rate in lengths)


def batches(surface: Surface) -> Iterator[Scenario]:
    """Rows that are alike in one respect, and rows that share their images."""
    if not surface.takes_images:
        return
    wide = on_grid_sizes(surface)[1]
    for respect, alike in uniform_sizes(wide).items():
        pictures = [Picture(size=size) for size in (*alike, *alike)[:4]]
        # Where the grids are equal, so is the length of the texts, and with it the token count.
        texts = ["Row." + "." * (0 if respect == "grid" else at) for at in range(len(pictures))]
        if respect != "size":  # which most other sweeps are
            yield Scenario(
                tuple(Row((picture,), text) for picture, text in zip(pictures, texts, strict=True))
            )
    yield Scenario(
        tuple(Row((Picture(), Picture(size=wide)), "Two." + "." * at) for at in range(2))
    )
    yield Scenario((Row((), "None."), Row((), "Nor here.")))
    form = plainest_but(surface, {"bytes", "pil", *FEATURE_FAMILIES})
    one_file = Picture(form=form, size=wide, same=1, same_file=True)
    equal_bytes, other = replace(one_file, same_file=False), Picture(form=form, size=wide)
    other_shape = replace(equal_bytes, size=wide[::-1])
    yield one_each((one_file, other, one_file, equal_bytes, other_shape))
    yield Scenario((Row((one_file, one_file)), Row((one_file, other, equal_bytes))))
    yield Scenario((Row((Picture(),) * 16, "Many."), Row((Picture(),), "One.")))
    for form in _swept_families(surface):
        yield one_each([Picture(form=form)] * 2, again="rewritten")


def sizes(surface: Surface) -> Iterator[Scenario]:
    """Each size beside all the others in each family; the large ones; each resize option."""
    if surface.takes_images:
        yield from _image_sizes(surface)
    if surface.video:
        yield from _frame_sizes(surface, surface.video)


def _image_sizes(surface: Surface) -> Iterator[Scenario]:
    for form in _swept_families(surface):
        yield one_each(Picture(form=form, size=size) for size in SMALL)
    yield one_each(Picture(size=size) for size in LARGE)
    if surface.processor:
        yield one_each(Picture(size=size) for size in sizes_near_grid(surface))
    yield one_each((Picture(size=size) for size in SIZE_CLASSES["on-grid"][:3]), shards=3)
    for options in RESIZE_OPTIONS[1:] if surface.resize_options else ():
        form = plainest_but(surface, FEATURE_FAMILIES)
        yield one_each(Picture(form=form, size=size, **options) for size in _SIZES_FOR_OPTIONS)


def _frame_sizes(surface: Surface, video: Video) -> Iterator[Scenario]:
    every_form, on_grid = in_every_form(surface), frame_sizes(video)
    every = on_grid + (OFF_GRID if every_form else OFF_GRID[:1])
    for clip in plain_clips(surface):
        mixed = [replace(clip, size=size, frames=n) for size, n in zip(every, cycle((2, 3)))]
        yield one_each(mixed)
        if video.stretches:
            yield from (one_each([clip] * 2) for clip in mixed[1:])
            yield one_each(mixed[1:3])  # equal areas
            yield one_each(mixed[:3] * 2, shards=2)
            yield one_each(mixed[:4], shards=2)
    side = on_grid[0][0]
    for clip in plain_clips(surface, 2 if every_form else 1) if video.grid else ():
        scales = (2, 6, 16) if every_form else (6,)  # below, within and above Qwen's own bounds
        yield one_each(replace(clip, size=(n * side, n * side), min_pixels=0) for n in scales)
        yield one_each([replace(clip, size=(4 * side, 4 * side), max_pixels=4 * side * side)])


def layouts(surface: Surface) -> Iterator[Scenario]:
    """Rows with no, one or many images and clips; repeated calls; mixed forms; corrupt files."""
    if surface.takes_images:
        yield from _image_layouts(surface)
    if surface.video:
        yield from _clip_layouts(surface, surface.video)
    for item in plain_items(surface, None):
        is_list = isinstance(item, Clip) and item.storage == "frames"
        whole = replace(item, frames=8) if isinstance(item, Clip) else item
        for damage in (
            DAMAGES if in_every_form(surface) else DAMAGES[:1] if is_list else DAMAGES[2:]
        ):
            yield one_each((item, replace(whole, damage=damage), item))


def _image_layouts(surface: Surface) -> Iterator[Scenario]:
    one, two = Row((Picture(),), "One."), Row((Picture(), Picture()), "Two.")
    for blank in get_args(Blank) if in_every_form(surface) else ("empty",):
        bare = Row((), "None.", blank)
        yield Scenario((bare, one, one, bare))
        yield Scenario((one, bare, one))
    yield Scenario((one, two, one, Row(one.images, one.text, follows=True)))
    for form in _swept_families(surface):
        yield one_each([Picture(form=form, size=(57, 85))] * 6, again="unchanged")
    if "bytes" in surface.forms:
        yield one_each([Picture(form="bytes-and-name")] * 3)
    for name in COLUMNS if surface.further_columns else ():
        yield Scenario((replace(one, columns=(name,)), two))
        yield Scenario((one, replace(two, columns=(name,))), shards=2)
    if in_every_form(surface):
        yield one_each(Picture("same.png", folder) for folder in ("cats", "dogs"))
        yield one_each(
            Picture(form=form) for form in plain_forms(surface) if form not in FEATURE_FAMILIES
        )


def _clip_layouts(surface: Surface, video: Video) -> Iterator[Scenario]:
    for clip in plain_clips(surface, 2 if in_every_form(surface) else 1):
        lengths = (4, 2.0), (6, 0.5), (3, 2.0)
        mixed = (replace(clip, frames=count, rate=rate) for count, rate in lengths)
        yield one_each(mixed, shards=2, again="unchanged")
    for clip in plain_clips(surface):
        yield one_each([replace(clip, frames=3)], again="rewritten")
        if "names" in surface.without_sweeps:
            in_each_form = [replace(clip, form=form) for form in plain_forms(surface, clip)]
            yield one_each([*in_each_form, *(_named(clip, name) for name in _FEW_NAMES)])
    if video.grid:
        yield one_each((Clip(), Clip(max_pixels=50_176)))
    if not video.images:
        return
    (first, second), (one, other) = _two_images(surface), two_clips(video)
    yield Scenario((row_of("Both.", first, one), row_of("Both.", first, other)))
    yield Scenario(
        (row_of("Two.", one, other), row_of("All.", first, second, other, Clip(frames=3), one))
    )
    rows = (
        row_of("None."),
        row_of("Clip.", Clip()),
        row_of("Image.", second),
        row_of("Both.", first, one),
    )
    for blank in get_args(Blank)[:2]:  # in a parquet, an absent key is a null too
        yield Scenario(tuple(replace(row, blank=blank) for row in rows))


def _two_images(surface: Surface) -> list[Picture]:
    form = plainest_but(surface, FEATURE_FAMILIES)
    return [Picture(form=form, size=size) for size in on_grid_sizes(surface)[:2]]


def data_files(surface: Surface) -> Iterator[Scenario]:
    """Each container as people save it, and each class of name for the data file."""
    containers: Sequence[Any] = surface.containers
    for item, container in product(plain_items(surface, None), containers):
        rows = tuple(row_of(text, replace(item, name="中文.png")) for text in TEXTS)
        if container.startswith("json"):
            yield Scenario(rows, container, crlf=True)
            yield Scenario(rows, container, bom=True)
            yield Scenario(rows, container, legacy_locale=True)
            # Here no text stops the reader before it opens a file under a garbled name.
            yield one_each(
                [replace(item, name="中文.png")], container=container, legacy_locale=True
            )
        yield Scenario(rows, container, shards=2)
    plain = surface.control.rows
    for container in containers:
        if container != "memory":  # read as a glob, it matches no file: there is no decoy
            yield Scenario(plain, container, data_name="a[1]")
    if containers[0] != "memory":
        for name in (stem(name)[:40] for name in LISTED_NAMES):
            yield Scenario(plain, data_name=name, data_decoys=every_decoy("split", name))


def operations(surface: Surface) -> Iterator[Scenario]:
    """Each operation alone, on rows that are alike and on rows that differ."""
    for name in surface.operations:
        steps = (Operation(name, (2, 1, 4)),)  # type: ignore[arg-type]
        if surface.takes_images:
            yield one_each([Picture()] * 6, operations=steps, again="unchanged")
            yield one_each((Picture(size=s) for s in SIZE_CLASSES["on-grid"]), operations=steps)
            yield one_each([Picture()] * 7, operations=steps)  # a split leaves a remainder
        for counts in ((2,) * 6, (3, 1, 4, 2, 6, 5)) if surface.video else ():
            clips = (Clip(frames=count) for count in counts)
            yield one_each(clips, operations=steps, shards=2, again="unchanged")
