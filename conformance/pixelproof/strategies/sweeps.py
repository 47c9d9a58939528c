"""The small cross products that every run covers in full before it searches at random."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args

from pixelproof.model.forms import FORMS
from pixelproof.model.scenario import CONTROL, Blank, Operation, Picture, Row, Scenario
from pixelproof.model.surface import Surface
from pixelproof.strategies.images import (
    DAMAGES,
    LARGE,
    LOOKS,
    RESIZE_OPTIONS,
    SIZE_CLASSES,
    SMALL,
    every_decoy,
)
from pixelproof.strategies.names import NAME_CLASSES, stem
from pixelproof.strategies.rows import TEXTS
from pixelproof.strategies.scenario import forms_for


def _one_each(pictures: Iterable[Picture], **fields: Any) -> Scenario:
    rows = (Row((picture,), f"Row {number}.") for number, picture in enumerate(pictures))
    return Scenario(tuple(rows), **fields)


def _families(surface: Surface) -> list[str]:
    """List the plainest form of each family that the surface takes."""
    return [form for form in forms_for(surface, surface.containers[0]) if form in surface.forms]


def names(surface: Surface, drives: int = 1) -> Iterator[Scenario]:
    """Each class of name, for the file and its folder, beside its decoys, in each form."""
    named = [(name, stem(name)[:40]) for name in NAME_CLASSES.values()]
    for form, spelling in FORMS.items():
        if spelling.family not in surface.forms:
            continue
        both_drives = drives > 1 and form in ("path", "uri")
        for elsewhere in (False, True) if both_drives else (False,):
            yield _one_each(
                Picture(name, folder, form, decoys=every_decoy(folder, name), other_drive=elsewhere)
                for name, folder in (named if spelling.spell else named[:2])
            )


def looks(surface: Surface) -> Iterator[Scenario]:
    """Each mode, format and rotation in each family, and again in the next family."""
    families = _families(surface)
    for form, following in zip(families, [*families[1:], ""], strict=True):
        yield _one_each(
            (Picture(form=form, size=(84, 56), **look) for look in LOOKS), again=following
        )


def sizes(surface: Surface) -> Iterator[Scenario]:
    """Each size beside all the others in each family; the large ones; each resize option."""
    for form in _families(surface):
        yield _one_each(Picture(form=form, size=size) for size in SMALL)
    yield _one_each(Picture(size=size) for size in LARGE)
    yield _one_each((Picture(size=size) for size in SIZE_CLASSES["on-grid"][:3]), shards=3)
    for options in RESIZE_OPTIONS[1:] if surface.resize_options else ():
        yield _one_each(Picture(size=size, **options) for size in ((200, 150), (57, 85), (10, 600)))


def layouts(surface: Surface) -> Iterator[Scenario]:
    """Text-only rows in each place, many images, repeated turns, mixed forms and bad files."""
    one, two = Row((Picture(),), "One."), Row((Picture(), Picture()), "Two.")
    for blank in get_args(Blank):
        bare = Row((), "None.", blank)
        yield Scenario((bare, one, bare))
        yield Scenario((one, bare, one))
    yield Scenario((one, two, one))
    yield _one_each(Picture("same.png", folder) for folder in ("cats", "dogs"))
    yield Scenario((one, Row(one.images, one.text, follows=True)))
    for form in _families(surface):
        yield _one_each([Picture(form=form, size=(57, 85))] * 6, again="unchanged")
    yield _one_each(Picture(form=form) for form in _families(surface) if not form.startswith("hf-"))
    for damage in DAMAGES:
        yield _one_each((Picture(), Picture(damage=damage), Picture()))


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
        for name in (stem(name)[:40] for name in NAME_CLASSES.values()):
            yield Scenario(CONTROL.rows, data_name=name, data_decoys=every_decoy("split", name))


def operations(surface: Surface) -> Iterator[Scenario]:
    """Each operation alone, on equal sizes and on mixed ones."""
    for name in surface.operations:
        operation = Operation(name, (2, 1, 4))  # type: ignore[arg-type]
        yield _one_each([Picture()] * 6, operations=(operation,), again="unchanged")
        mixed = (Picture(size=size) for size in SIZE_CLASSES["on-grid"])
        yield _one_each(mixed, operations=(operation,))
