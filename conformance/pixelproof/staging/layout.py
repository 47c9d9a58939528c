"""Decide where each image of a scenario is stored, and how it is referred to."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

from pixelproof.api.forms import FORMS
from pixelproof.api.scenario import Clip, Picture, Scenario
from pixelproof.api.scenario_parts import clips, conversations, overwrites
from pixelproof.api.surface import Surface
from pixelproof.api.traits import Traits, clip_traits, traits_by_row
from pixelproof.staging.encoding import extension_of
from pixelproof.staging.image_specs import unseeded_spec
from pixelproof.staging.resizes import are_equally_long, clip_options, fits_double_grid, sample_of
from pixelproof.staging.training_job import job_traits, short_validation_batch


@dataclass(frozen=True)
class Location:
    """Where one image is stored, and how it is referred to."""

    anchor: Path
    relative: str  # as written in the reference
    marker: str  # the part of its path that no other image has
    reference: str
    stored: str  # where its bytes are
    link: tuple[str, str] | None = None  # a symbolic link on the way, and where that leads
    folder: str = ""  # another folder that the path passes through


@dataclass(frozen=True)
class Layout:
    """A Scenario that applies in full, with a place for each of its images."""

    scenario: Scenario
    ids: list[int]
    folder: Path
    places: list[list[Location]]
    traits: list[tuple[Traits, ...]]
    conversations: list[int]  # for each row, the id of the row that opened its conversation
    clip_places: list[list[list[Location]]]  # for each clip of each row: its file, or its frames


def data_stem(scenario: Scenario) -> str:
    return f"data/{scenario.data_folder}/{scenario.data_name}"


def anchor_of(
    picture: Picture, scenario: Scenario, surface: Surface, folders: tuple[Path, ...]
) -> Path:
    """Return the folder that the image's relative path starts from."""
    if picture.form == "relative" and surface.relative_to == "data":
        return (folders[0] / data_stem(scenario)).parent
    return folders[-1 if picture.other_drive else 0]


def lay_out(
    scenario: Scenario, ids: list[int], surface: Surface, folders: tuple[Path, ...]
) -> Layout:
    places: list[list[Location]] = []
    for position, (number, row) in enumerate(zip(ids, scenario.rows, strict=True)):
        own = [
            _place(
                picture,
                _marker(picture, number, at),
                anchor_of(picture, scenario, surface, folders),
            )
            for at, picture in enumerate(row.images)
        ]
        if position and overwrites(scenario.rows[position - 1], row):
            own[0] = places[-1][0]
        places.append(own)
    references = [[place.reference for place in row] for row in places]
    data_path = "" if scenario.container == "memory" else f"{folders[0]}/{data_stem(scenario)}"
    clip_places = [
        [
            _clip_places(clip, f"row{number}-v{at}", scenario, surface, folders)
            for at, clip in enumerate(row.clips)
        ]
        for number, row in zip(ids, scenario.rows, strict=True)
    ]
    traits = traits_by_row(
        scenario, references, data_path, _clip_traits(scenario, surface, clip_places)
    )
    if surface.trainer:
        shared = job_traits(scenario, surface, surface.trainer)
        for at in short_validation_batch(scenario, surface.trainer):
            traits[at] = tuple(own | {"short-validation-batch"} for own in traits[at])
    else:
        shared = {"equal-lengths"} if are_equally_long(scenario, surface) else set()
    traits = [tuple(own | shared for own in row) for row in traits]
    openers = [ids[position] for position in conversations(scenario)]
    return Layout(
        scenario,
        ids,
        folder=folders[0],
        places=places,
        traits=traits,
        conversations=openers,
        clip_places=clip_places,
    )


def picture_of(clip: Clip, frame: int = 0) -> Picture:
    """Describe a frame of a list as an image, or a clip's file as if it were one."""
    is_list = clip.storage == "frames"
    name = clip.name if is_list else f"{clip.name.removesuffix('.png') or 'clip'}.{clip.storage}"
    return Picture(
        name=name,
        folder=clip.folder,
        form=clip.form,
        size=clip.size,
        mode=clip.mode,
        format=clip.format,
        damage=clip.damage if not is_list or frame == clip.frames // 2 else "none",
        decoys=clip.decoys,
    )


def _clip_places(
    clip: Clip, marker: str, scenario: Scenario, surface: Surface, folders: tuple[Path, ...]
) -> list[Location]:
    picture = picture_of(clip)
    anchor = anchor_of(picture, scenario, surface, folders)
    if clip.storage != "frames":
        return [_place(picture, marker, anchor)]
    # The numbers in the names are out of order, so that sorting by name shows.
    numbers = ((500 + 617 * frame) % 1009 for frame in range(clip.frames))
    return [_place(picture, f"{marker}-f{number}", anchor) for number in numbers]


def _clip_traits(
    scenario: Scenario, surface: Surface, places: list[list[list[Location]]]
) -> list[list[set[str]]]:
    video = surface.video
    if video is None:
        return []
    are_mixed = len({tuple(clip_options(clip, video)) for clip in clips(scenario)}) > 1

    def traits(clip: Clip, own: list[Location]) -> set[str]:
        of_trial = {
            "too-short": sample_of(clip, video) is None,
            "off-double-grid": not fits_double_grid(clip, video),
            "mixed-clip-options": are_mixed,
        }
        found = clip_traits(clip, picture_of(clip, clip.frames // 2), own[0].reference)
        return found | {name for name, is_true in of_trial.items() if is_true}

    return [
        list(map(traits, row.clips, own)) for row, own in zip(scenario.rows, places, strict=True)
    ]


def relative_path(picture: Picture, marker: str) -> str:
    """Return an image's path. A named one gets a folder of its own, so that names can repeat."""
    if picture.name:
        return f"{picture.folder}/{marker}/{picture.name}"
    # The three usual formats all get .png, as misnamed files often do.
    is_usual = picture.format in ("PNG", "JPEG", "WEBP")
    return f"{picture.folder}/{marker}.{'png' if is_usual else extension_of(picture.format)}"


def _marker(picture: Picture, row: int, position: int) -> str:
    if not (picture.same and picture.same_file):
        return f"row{row}-{position}"
    alike = picture.same, unseeded_spec(picture), picture.damage, picture.via
    return f"same{crc32(repr(alike).encode()):08x}"


def _place(picture: Picture, marker: str, anchor: Path) -> Location:
    form, direct = FORMS[picture.form], relative_path(picture, marker)
    top, _, rest = direct.partition("/")
    side = f"{top}/by-{marker}"
    relative = f"{side}/../{rest}" if picture.via.endswith("dot-dot") else direct
    path = Path(relative) if form.family in ("relative", "http") else anchor / relative
    reference = form.reference_to(path) if form.reference_to else f"<{picture.form}>"
    place = Location(anchor, relative, marker, reference, stored=direct)
    match picture.via:
        case "dot":  # pathlib drops a single dot, so it goes into the text
            dotted = re.sub(rf"([/\\])(?={marker})", r"\1.\1", reference, count=1)
            return replace(
                place, reference=f".{os.sep}{dotted}" if form.family == "relative" else dotted
            )
        case "dot-dot":
            return replace(place, folder=side)
        case "link":  # as in a Hugging Face cache, to a file with no extension
            blob = f"{top}/blobs/{marker}-{crc32(os.fsencode(rest)):08x}"
            return replace(place, stored=blob, link=(direct, blob))
        case "link-dot-dot":  # here `..` leaves the link's target, not the link
            far = f"{top}/far"
            return replace(
                place, stored=f"{far}/{rest}", link=(side, f"{far}/in"), folder=f"{far}/in"
            )
    return place
