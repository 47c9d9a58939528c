"""The small cross products that every run covers in full before it searches at random."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from pixelproof.model.forms import FEATURE_FAMILIES, FORMS
from pixelproof.model.resize import Grid
from pixelproof.model.scenario import (
    CONTROL,
    MARK,
    PLAIN,
    Blank,
    Ending,
    LimitTrial,
    Message,
    Operation,
    Picture,
    Role,
    Row,
    Scenario,
    Via,
)
from pixelproof.model.surface import Surface
from pixelproof.strategies.images import (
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
from pixelproof.strategies.names import LISTED_NAMES, NAME_CLASSES, stem
from pixelproof.strategies.rows import TEXTS
from pixelproof.strategies.scenario import forms_for

_SIZES_FOR_OPTIONS = ((200, 150), (57, 85), (10, 600))
_SYSTEM: tuple[Role, str] = ("system", "Be brief.")
_ANSWER: tuple[Role, str] = ("assistant", "I see.")


def _one_each(pictures: Iterable[Picture], **fields: Any) -> Scenario:
    rows = (Row((picture,), f"Row {number}.") for number, picture in enumerate(pictures))
    return Scenario(tuple(rows), **fields)


def _families(surface: Surface) -> list[str]:
    """List the plainest form of each family that the surface takes."""
    return [form for form in forms_for(surface, surface.containers[0]) if form in surface.forms]


def _swept_families(surface: Surface) -> list[str]:
    return _families(surface)[:1] if "forms" in surface.without_sweeps else _families(surface)


def _plainest_but(surface: Surface, families: Collection[str]) -> str:
    return next((form for form in _families(surface) if form not in families), PLAIN)


def _named(name: str, form: str, *, other_drive: bool = False) -> Picture:
    """Give a file and its folder the name, beside every decoy. A mark also opens the folder's."""
    is_one_mark = re.fullmatch(r"a[^\w\s.]b\.png", name)
    folder = f"{name[1]}a" if is_one_mark else stem(name)[:40]
    return Picture(name, folder, form, decoys=every_decoy(folder, name), other_drive=other_drive)


def names(surface: Surface, drives: int = 1) -> Iterator[Scenario]:
    """Each listed name in each family, and each class of name in each of its spellings."""
    every_form = "forms" not in surface.without_sweeps
    for form, spelling in FORMS.items():
        if form not in surface.forms and (spelling.family not in surface.forms or not every_form):
            continue
        is_swept = form in surface.forms if every_form else form == surface.forms[0]
        listed = LISTED_NAMES if is_swept else tuple(NAME_CLASSES.values())
        yield _one_each(_named(name, form) for name in (listed if spelling.spell else listed[:2]))
        if drives > 1 and form in ("path", "uri"):
            yield _one_each(_named(name, form, other_drive=True) for name in NAME_CLASSES.values())


def paths(surface: Surface) -> Iterator[Scenario]:
    """Paths through `.`, `..` and symbolic links."""
    for form in _families(surface):
        ways: Sequence[Via] = ["link"] if form == "uri" else get_args(Via)[1:]
        if form in ("path", "relative", "hf-path", "uri"):
            yield _one_each(
                Picture("a.png", form=form, via=via, decoys=("dots-collapsed",)) for via in ways
            )


def looks(surface: Surface) -> Iterator[Scenario]:
    """Each mode, format and rotation in each family, and again in the next family."""
    families = _swept_families(surface)
    for form, following in zip(families, [*families[1:], ""], strict=True):
        yield _one_each(
            (Picture(form=form, size=(84, 56), **look) for look in LOOKS), again=following
        )
    # Each twice, so that one drawing can be taken for another.
    for size in ((84, 56), (300, 200)):
        yield _one_each(Picture(size=size, **content) for content in CONTENTS * 2)
    yield _one_each([Picture(size=(640, 480), content="drawing")] * 2)


def huge(surface: Surface) -> Iterator[Scenario]:
    """A 4K screenshot and a 12-megapixel photo, each alone."""
    return (_one_each([picture]) for picture in HUGE)


def batches(surface: Surface) -> Iterator[Scenario]:
    """Rows that are alike in one respect, and rows that share their pictures."""
    wide = on_grid_sizes(surface)[1]
    for respect, alike in uniform_sizes(wide).items():
        pictures = [Picture(size=size) for size in (*alike, *alike)[:4]]
        # Where the grids are equal, so is the length of the texts, and with it the token count.
        texts = ["Row." + "." * (0 if respect == "grid" else at) for at in range(len(pictures))]
        if respect != "size":  # which most other sweeps are
            yield Scenario(
                tuple(Row((each,), text) for each, text in zip(pictures, texts, strict=True))
            )
    yield Scenario(
        tuple(Row((Picture(), Picture(size=wide)), "Two." + "." * at) for at in range(2))
    )
    yield Scenario((Row((), "None."), Row((), "Nor here.")))
    form = _plainest_but(surface, {"bytes", "pil", *FEATURE_FAMILIES})
    one_file = Picture(form=form, size=wide, same=1, same_file=True)
    equal_bytes, other = replace(one_file, same_file=False), Picture(form=form, size=wide)
    other_shape = replace(equal_bytes, size=wide[::-1])
    yield _one_each((one_file, other, one_file, equal_bytes, other_shape))
    yield Scenario((Row((one_file, one_file)), Row((one_file, other, equal_bytes))))
    yield Scenario((Row((Picture(),) * 16, "Many."), Row((Picture(),), "One.")))
    for form in _swept_families(surface):
        yield _one_each([Picture(form=form)] * 2, again="rewritten")


def sizes(surface: Surface) -> Iterator[Scenario]:
    """Each size beside all the others in each family; the large ones; each resize option."""
    for form in _swept_families(surface):
        yield _one_each(Picture(form=form, size=size) for size in SMALL)
    yield _one_each(Picture(size=size) for size in LARGE)
    if surface.processor:
        yield _one_each(Picture(size=size) for size in sizes_near_grid(surface))
    yield _one_each((Picture(size=size) for size in SIZE_CLASSES["on-grid"][:3]), shards=3)
    for options in RESIZE_OPTIONS[1:] if surface.resize_options else ():
        form = _plainest_but(surface, FEATURE_FAMILIES)
        yield _one_each(Picture(form=form, size=size, **options) for size in _SIZES_FOR_OPTIONS)


def layouts(surface: Surface) -> Iterator[Scenario]:
    """Text-only rows in each place, many images, repeated turns, mixed forms and bad files."""
    one, two = Row((Picture(),), "One."), Row((Picture(), Picture()), "Two.")
    every_form = "forms" not in surface.without_sweeps
    for blank in get_args(Blank) if every_form else ("empty",):
        bare = Row((), "None.", blank)
        yield Scenario((bare, one, one, bare))
        yield Scenario((one, bare, one))
    yield Scenario((one, two, one, Row(one.images, one.text, follows=True)))
    for form in _swept_families(surface):
        yield _one_each([Picture(form=form, size=(57, 85))] * 6, again="unchanged")
    for damage in DAMAGES if every_form else ("truncated",):
        yield _one_each((Picture(), Picture(damage=damage), Picture()))
    if every_form:
        yield _one_each(Picture("same.png", folder) for folder in ("cats", "dogs"))
        yield _one_each(
            Picture(form=form) for form in _families(surface) if form not in FEATURE_FAMILIES
        )


def data_files(surface: Surface) -> Iterator[Scenario]:
    """Each container as people save it, and each class of name for the data file."""
    rows = tuple(Row((Picture(name="中文.png"),), text) for text in TEXTS)
    for container in surface.containers:
        text_file = container.startswith("json")
        for flag in ("crlf", "bom", "legacy_locale") if text_file else ():
            yield Scenario(rows, container=container, **{flag: True})  # type: ignore[arg-type]
        yield Scenario(rows, container=container, shards=2)  # type: ignore[arg-type]
        if container != "memory":  # taken for a pattern, it matches no file: there is no decoy
            yield Scenario(CONTROL.rows, container=container, data_name="a[1]")  # type: ignore[arg-type]
    if surface.containers[0] != "memory":
        for name in (stem(name)[:40] for name in LISTED_NAMES):
            yield Scenario(CONTROL.rows, data_name=name, data_decoys=every_decoy("split", name))


def operations(surface: Surface) -> Iterator[Scenario]:
    """Each operation alone, on equal sizes and on mixed ones."""
    for name in surface.operations:
        operation = Operation(name, (2, 1, 4))  # type: ignore[arg-type]
        yield _one_each([Picture()] * 6, operations=(operation,), again="unchanged")
        mixed = (Picture(size=size) for size in SIZE_CLASSES["on-grid"])
        yield _one_each(mixed, operations=(operation,))
        yield _one_each([Picture()] * 7, operations=(operation,))  # a split leaves a remainder


def _chat(*messages: tuple[Role, str], form: str = PLAIN) -> Row:
    """Make a row of these messages, with a picture of another size for each mark."""
    count = sum(content.count(MARK) for _, content in messages)
    images = tuple(Picture(form=form, size=SIZE_CLASSES["on-grid"][at]) for at in range(count))
    return Row(images, messages=tuple(Message(*each) for each in messages))


def _written_chats(form: str = PLAIN) -> tuple[Row, ...]:
    return (
        _chat(_SYSTEM, ("user", "<image>After."), form=form),
        _chat(("user", "Before.<image>"), form=form),
        _chat(("user", "Is <image> like <image>, or 像 <image>?"), form=form),
        _chat(("user", "<image><image>"), form=form),
        _chat(("user", "<image>First."), _ANSWER, ("user", "And now?"), form=form),
        _chat(_SYSTEM, ("user", "Hello."), _ANSWER, ("user", "<image>Second."), form=form),
        _chat(("user", "<image>One."), _ANSWER, ("user", "Two.<image>"), form=form),
        _chat(_SYSTEM, ("user", "No picture."), _ANSWER, ("user", "Still none.")),
    )


def _tool_chats(form: str = PLAIN) -> list[Row]:
    replies = (["<image>"], ["Nothing."], ["<image>A.", "<image>B."], ["<image><image>Both."])
    return [
        _chat(("user", question), *(("tool", reply) for reply in each), form=form)
        for question in ("<image>Look.", "Find it.")
        for each in (*replies, ["<image>A.", "Nothing.", "<image>C."])
    ]


def conversations(surface: Surface) -> Iterator[Scenario]:
    """Each place for an image in a chat; content parts; tools' replies; an agent's turns."""
    if "messages" in surface.chat:
        yield Scenario(_written_chats())
    for container in surface.containers if "inline" in surface.chat else ():
        rows = _written_chats(_plainest_but(surface, {"bytes", *FEATURE_FAMILIES}))
        yield Scenario(rows, container=container, inline=True)  # type: ignore[arg-type]
    for form in _families(surface) if "tools" in surface.chat else ():
        yield Scenario(tuple(_tool_chats(form)))
    for ending in get_args(Ending) if "agents" in surface.chat else ():
        for history in (True, False):
            turns = [
                Row((Picture(size=size),), f"Step {at}.", follows=at > 0, history=history)
                for at, size in enumerate(SIZE_CLASSES["on-grid"][:3])
            ]
            yield Scenario((turns[0], replace(turns[1], ending=ending), turns[2], Row()))
    if "agents" in surface.chat and "uri" in surface.forms:
        shots = Picture("shot.png", form="uri"), Picture("shot.png", form="uri", overwrites=True)
        yield Scenario((Row(shots[:1], "Step 0."), Row(shots[1:], "Step 1.", follows=True)))


def _rounded_to_one_length(surface: Surface) -> tuple[Row, ...]:
    """Make rows whose sides lie halfway between grid lines, where two roundings can disagree.

    Their texts even out their lengths, so that one limit is at the edge for all of them.
    """
    processor = surface.processor
    if processor is None or not isinstance(processor.resize, Grid):
        return (Row((Picture(size=(57, 85)),)),)
    step, (least, _) = processor.resize.step, on_grid_sizes(surface)[0]
    sizes = [(least + step * at + step // 2, least) for at in range(8)]
    tokens = list(map(processor.count_tokens, sizes))
    texts = ["." * (1 + max(tokens) - count) for count in tokens]
    return tuple(Row((Picture(size=size),), text) for size, text in zip(sizes, texts, strict=True))


def limits(surface: Surface) -> Iterator[Scenario]:
    """Each limit among shorter and longer rows, and those at the edge for rows off the grid."""
    sizes = sizes_near_grid(surface) or SIZE_CLASSES["on-grid"]
    longer = Row((Picture(), Picture(size=(84, 84))), "A longer question.")
    rows = Row((Picture(size=sizes[0]),)), Row((), "Short."), longer
    off_grid = _rounded_to_one_length(surface)
    if "tools" in surface.chat:
        shorter, _, middling, _, longer, *_ = _tool_chats()
        rows, off_grid = (middling, shorter, longer), (shorter,)
    for trial in get_args(LimitTrial):
        yield Scenario(rows, again=trial)
    for trial in ("limit-below", "limit-at"):
        yield Scenario(off_grid, again=trial)
