"""Write a Scenario to disk, and keep the truth about it."""

import base64
from dataclasses import replace
from typing import Any, NamedTuple

from pixelproof.judge.truth import Readings, TrueImage, TrueRow, Truth
from pixelproof.model.filesystem import path_objection
from pixelproof.model.forms import FORMS
from pixelproof.model.grid import Grid
from pixelproof.model.job import Job, Ref, RowInput
from pixelproof.model.misreadings import misread
from pixelproof.model.observation import DECOY_ROWS
from pixelproof.model.operations import plan_steps
from pixelproof.model.scenario import Picture, conversations, shard_spans
from pixelproof.model.surface import Surface
from pixelproof.model.traits import Traits
from pixelproof.staging.files import ImageFiles
from pixelproof.staging.images import EncodedImage, ImageSpec, encoded
from pixelproof.staging.layout import Layout, Place, data_stem
from pixelproof.staging.painting import spoil


class Decoy(NamedTuple):
    """Another picture, stored where a misreading of a name leads."""

    path: str
    misreading: str
    spec: ImageSpec


def decoys_of(picture: Picture, place: Place) -> list[Decoy]:
    return [
        Decoy(path, misreading, ImageSpec(seed, picture.size))
        for seed, (path, misreading) in enumerate(misread(place.relative, picture.decoys).items())
        if not path_objection(str(place.anchor), path)
    ]


def options_of(picture: Picture) -> dict[str, int]:
    if picture.resize_to:
        return {"resized_width": picture.resize_to[0], "resized_height": picture.resize_to[1]}
    return {"max_pixels": picture.max_pixels} if picture.max_pixels else {}


def grid_of(picture: Picture, surface: Surface) -> Grid | None:
    grid = surface.resizes.get(FORMS[picture.form].family)
    if grid and picture.resize_to:
        return replace(grid, wanted=picture.resize_to)
    return replace(grid, max_pixels=picture.max_pixels) if grid and picture.max_pixels else grid


def data_url(content: bytes, format: str) -> str:
    return f"data:image/{format.lower()};base64,{base64.b64encode(content).decode('ascii')}"


def stage(layout: Layout, specs: list[list[ImageSpec]], surface: Surface) -> tuple[Job, Truth]:
    """Write the image files, and return the job with its truth.

    `specs` is indexed by row id, so that a row keeps its pictures in whatever company it runs.
    """
    scenario, files = layout.scenario, ImageFiles()
    inputs, true_rows = [], {}
    openers = conversations(scenario)
    for position, (number, row) in enumerate(zip(layout.ids, scenario.rows, strict=True)):
        places, traits = layout.places[position], layout.traits[position]
        refs, images = [], []
        for at, picture in enumerate(row.images):
            image = encoded(specs[number][at])
            refs.append(_stage_picture(picture, image, places[at], files))
            images.append(_true_image(picture, image, places[at], traits[at], surface))
        conversation = layout.ids[openers[position]]
        inputs.append(RowInput(number, row.text, refs, row.blank, conversation))
        true_rows[number] = TrueRow(row.text, tuple(images), traits)
    layout.folder.mkdir(parents=True, exist_ok=True)
    files.write()
    steps, order = plan_steps(scenario.operations, layout.ids)
    job = job_of(layout, inputs, steps, files.served)
    return job, Truth(true_rows, order, ordered=bool(steps) and not surface.shuffles)


def _stage_picture(picture: Picture, image: EncodedImage, place: Place, files: ImageFiles) -> Ref:
    """Add the picture and its decoys to `files` if its form names a file, and refer to it."""
    form, content = FORMS[picture.form], spoil(image.content, picture.damage)
    value: str | bytes = content
    if form.spell:
        decoys = {each.path: encoded(each.spec).content for each in decoys_of(picture, place)}
        files.add(picture, place, content, decoys)
        value = place.reference
    elif form.family == "data-url":
        value = data_url(content, picture.format)
    return Ref(form.family, value, picture.size, options_of(picture))


def _true_image(
    picture: Picture, image: EncodedImage, place: Place, traits: Traits, surface: Surface
) -> TrueImage:
    is_file = FORMS[picture.form].spell is not None

    def decoys() -> dict[str, Readings]:
        folder = place.relative.rpartition("/")[0] + "/"
        return {
            f"{each.misreading} {each.path.removeprefix(folder)!r}": encoded(each.spec).readings
            for each in decoys_of(picture, place)
        }

    return TrueImage(
        reference=place.reference,
        readings=image.readings if picture.damage == "none" else {},
        traits=traits,
        grid=grid_of(picture, surface),
        decoys=decoys if is_file else dict,
        marker=place.marker if is_file else "",
        name=picture.name if is_file else "",
    )


def job_of(layout: Layout, rows: list[RowInput], steps: list[Any], served: dict[str, bytes]) -> Job:
    scenario = layout.scenario
    shards = [rows[span.start : span.stop] for span in shard_spans(scenario)]
    stem, suffix = data_stem(scenario), f".{scenario.container}"
    names = [stem + (f"-{n}" if n else "") + suffix for n in range(len(shards))]
    files = dict(zip(names, shards, strict=True)) if scenario.container != "memory" else {}
    impostors = [row._replace(id=row.id + DECOY_ROWS) for row in shards[0]]
    decoys = {
        name: impostors
        for name in misread(names[0], scenario.data_decoys)
        if not path_objection(str(layout.folder), name)
    }
    return Job(
        rows=rows,
        shards=shards,
        steps=steps,
        folder=str(layout.folder),
        files=files,
        decoy_files=decoys,
        encoding="utf-8-sig" if scenario.bom else "utf-8",
        newline="\r\n" if scenario.crlf else "\n",
        legacy_locale=scenario.legacy_locale,
        watch_inputs=scenario.again == "unchanged",
        served=served,
    )
