"""Write a Scenario to disk, and keep the truth about it."""

import base64
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pixelproof.core.filesystem import path_objection
from pixelproof.core.forms import FORMS, url_path
from pixelproof.core.job import Job, Ref, RowInput
from pixelproof.core.looks import Look, rendered
from pixelproof.core.misreadings import misread
from pixelproof.core.observation import DECOY_ROWS
from pixelproof.core.operations import plan
from pixelproof.core.painting import spoil
from pixelproof.core.scenario import Picture, shard_spans
from pixelproof.core.standing import Layout, Place, data_stem
from pixelproof.core.surface import Grid, Surface
from pixelproof.core.traits import Traits, conversations
from pixelproof.core.truth import TrueImage, TrueRow, Truth


def decoys_of(picture: Picture, place: Place) -> dict[str, tuple[str, Look]]:
    """For each decoy's relative path, the misreading that leads there and its picture."""
    return {
        path: (way, (number, picture.size, "RGB", "PNG", 1))
        for number, (path, way) in enumerate(misread(place.relative, picture.decoys).items())
        if not path_objection(str(place.anchor), path)
    }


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


def stage(layout: Layout, looks: list[list[Look]], surface: Surface) -> tuple[Job, Truth]:
    """`looks` is by row id, so that a row keeps its pictures in whatever company it runs."""
    scenario = layout.scenario
    layout.folder.mkdir(parents=True, exist_ok=True)
    files = _Files()
    inputs, truths = [], {}
    each_row = zip(layout.ids, scenario.rows, layout.places, layout.traits, strict=True)
    for opener, (number, row, places, traits) in zip(
        conversations(scenario), each_row, strict=True
    ):
        staged = [
            _stage_picture(picture, looks[number][at], places[at], traits[at], surface, files)
            for at, picture in enumerate(row.images)
        ]
        refs = [ref for ref, _ in staged]
        inputs.append(RowInput(number, row.text, refs, row.blank, layout.ids[opener]))
        truths[number] = TrueRow(row.text, tuple(image for _, image in staged), traits)
    files.write()
    steps, order = plan(scenario.operations, layout.ids)
    job = job_of(layout, inputs, steps, files.served)
    return job, Truth(truths, order, ordered=bool(steps) and not surface.shuffles)


def _stage_picture(
    picture: Picture, look: Look, place: Place, traits: Traits, surface: Surface, files: "_Files"
) -> tuple[Ref, TrueImage]:
    form = FORMS[picture.form]
    own = rendered(look)
    content = spoil(own.content, picture.damage)
    decoys = decoys_of(picture, place) if form.spell else {}
    if form.spell:
        wrong = {path: rendered(decoy).content for path, (_, decoy) in decoys.items()}
        files.add(place, content, wrong, picture.damage == "missing", form.family == "http")
    inline = data_url(content, picture.format) if form.family == "data-url" else content
    ref = Ref(
        form.family, place.reference if form.spell else inline, picture.size, options_of(picture)
    )
    image = TrueImage(
        reference=place.reference,
        readings=own.readings if picture.damage == "none" else {},
        traits=traits,
        grid=grid_of(picture, surface),
        decoys=lambda: {
            f"{way} {_what_differs(path, place.relative)!r}": rendered(decoy).readings
            for path, (way, decoy) in decoys.items()
        },
        marker=place.marker if form.spell else "",
        name=picture.name if form.spell else "",
    )
    return ref, image


def _what_differs(path: str, original: str) -> str:
    return path.removeprefix(original.rpartition("/")[0] + "/")


class _Files:
    """The pictures of one scenario. Decoys go last, into whatever names are still free."""

    def __init__(self) -> None:
        self.real: list[tuple[Path, str, bytes]] = []
        self.decoys: list[tuple[Path, str, bytes]] = []
        self.missing: list[Path] = []
        self.served: dict[str, bytes] = {}
        self._folders: set[tuple[Path, str]] = set()

    def add(
        self, place: Place, content: bytes, decoys: dict[str, bytes], missing: bool, http: bool
    ) -> None:
        if http:
            wanted = decoys if missing else {**decoys, place.relative: content}
            self.served |= {url_path(Path(path)): each for path, each in wanted.items()}
            return
        self.real.append((place.anchor, place.relative, content))
        self.decoys += ((place.anchor, path, each) for path, each in decoys.items())
        if missing:
            self.missing.append(place.anchor / place.relative)

    def write(self) -> None:
        for file in self.real:
            self._create(*file)
        for file in self.decoys:
            # A file system that folds case or normalisation cannot hold this decoy apart.
            with suppress(OSError):
                self._create(*file)
        for path in self.missing:  # written first, so that no decoy takes its place
            path.unlink()

    def _create(self, anchor: Path, relative: str, content: bytes) -> None:
        self._make_folder(anchor, relative.rpartition("/")[0])
        with open(_joined(anchor, relative), "xb", buffering=0) as file:  # noqa: PTH123
            file.write(content)

    def _make_folder(self, anchor: Path, relative: str) -> None:
        if (anchor, relative) in self._folders:
            return
        if relative:
            self._make_folder(anchor, relative.rpartition("/")[0])
            with suppress(FileExistsError):
                os.mkdir(_joined(anchor, relative))  # noqa: PTH102
        else:
            anchor.mkdir(parents=True, exist_ok=True)
        self._folders.add((anchor, relative))


def _joined(anchor: Path, relative: str) -> str:
    """Not a Path: parsing one takes about as long as creating its file."""
    return f"{anchor}/{relative}".replace("/", os.sep)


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
