"""Decide where each picture of a scenario is stored, and how it is referred to."""

from dataclasses import dataclass
from pathlib import Path

from pixelproof.model.forms import FORMS
from pixelproof.model.scenario import Picture, Scenario, conversations
from pixelproof.model.surface import Surface
from pixelproof.model.traits import Traits, traits_by_row
from pixelproof.staging.resizes import are_equally_long


@dataclass(frozen=True)
class Place:
    """Where one picture is stored, and how it is referred to."""

    anchor: Path
    relative: str
    marker: str  # the part of its path that no other picture has
    reference: str


@dataclass(frozen=True)
class Layout:
    """A Scenario that applies in full, with a place for each of its pictures."""

    scenario: Scenario
    ids: list[int]
    folder: Path
    places: list[list[Place]]
    traits: list[tuple[Traits, ...]]
    conversations: list[int]  # for each row, the id of the row that opened its conversation


def data_stem(scenario: Scenario) -> str:
    return f"data/{scenario.data_folder}/{scenario.data_name}"


def anchor_of(
    picture: Picture, scenario: Scenario, surface: Surface, folders: tuple[Path, ...]
) -> Path:
    """Return the folder that the picture's relative path starts from."""
    if picture.form == "relative" and surface.relative_to == "data":
        return (folders[0] / data_stem(scenario)).parent
    return folders[-1 if picture.other_drive else 0]


def lay_out(
    scenario: Scenario, ids: list[int], surface: Surface, folders: tuple[Path, ...]
) -> Layout:
    places = [
        [
            _place(
                picture, f"row{number}-{position}", anchor_of(picture, scenario, surface, folders)
            )
            for position, picture in enumerate(row.images)
        ]
        for number, row in zip(ids, scenario.rows, strict=True)
    ]
    references = [[place.reference for place in row] for row in places]
    data_path = "" if scenario.container == "memory" else f"{folders[0]}/{data_stem(scenario)}"
    traits = traits_by_row(scenario, references, data_path)
    if are_equally_long(scenario, surface):
        traits = [tuple(each | {"equal-lengths"} for each in row) for row in traits]
    openers = [ids[position] for position in conversations(scenario)]
    return Layout(
        scenario, ids, folder=folders[0], places=places, traits=traits, conversations=openers
    )


def relative_path(picture: Picture, marker: str) -> str:
    """Return a picture's path. A named one gets a folder of its own, so that names can repeat."""
    return f"{picture.folder}/{marker}" + (f"/{picture.name}" if picture.name else ".png")


def _place(picture: Picture, marker: str, anchor: Path) -> Place:
    form, relative = FORMS[picture.form], relative_path(picture, marker)
    path = Path(relative) if form.family in ("relative", "http") else anchor / relative
    reference = form.spell(path) if form.spell else f"<{picture.form}>"
    return Place(anchor=anchor, relative=relative, marker=marker, reference=reference)
