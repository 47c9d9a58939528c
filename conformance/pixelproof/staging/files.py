"""The image files of one scenario."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pixelproof.api.filesystem import path_objection
from pixelproof.api.forms import FORMS, url_path
from pixelproof.api.misreadings import MISREADINGS, misread
from pixelproof.api.scenario import Picture
from pixelproof.checks.truth import Readings, read
from pixelproof.staging.encoding import corrupted, data_url
from pixelproof.staging.image_specs import ImageSpec, encoded
from pixelproof.staging.layout import Location


class Decoy(NamedTuple):
    """Another image, stored where a misreading of a name leads."""

    path: str
    misreading: str
    spec: ImageSpec


def decoys_of(picture: Picture, place: Location) -> list[Decoy]:
    return [
        Decoy(path, misreading, ImageSpec(seed, picture.size, content=picture.content))
        for seed, (path, misreading) in enumerate(misread(place.relative, picture.decoys).items())
        if not path_objection(str(place.anchor), path)
    ]


# A folder, and a path from there. Not one Path, which on Windows equals itself in another case.
Address = tuple[Path, str]


@dataclass
class ImageFiles:
    """Collects the files, so that decoys can go last, into whatever names are still free."""

    real: dict[Address, bytes] = field(default_factory=dict)
    decoys: dict[Address, ImageSpec] = field(default_factory=dict)
    missing: set[Address] = field(default_factory=set)
    overwritten: set[Address] = field(default_factory=set)
    links: dict[Path, Path] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)

    def add(self, picture: Picture, place: Location, content: bytes) -> None:
        address = place.anchor, place.stored
        if self.real.get(address, content) != content:
            self.overwritten.add(address)
        self.real[address] = content
        for decoy in decoys_of(picture, place):
            self.decoys.setdefault((place.anchor, decoy.path), decoy.spec)
        if picture.damage == "missing":
            self.missing.add(address)
        if place.link:
            self.links[place.anchor / place.link[0]] = place.anchor / place.link[1]
        if place.folder:
            self.folders.add(place.anchor / place.folder)

    def decoys_near(self, picture: Picture, place: Location) -> dict[str, Readings]:
        """Read the decoys to which a misreading of this path leads, whichever image put them."""
        folder, found = place.relative.rpartition("/")[0] + "/", {}
        for path, way in misread(place.relative, (*picture.decoys, *MISREADINGS)).items():
            if spec := self.decoys.get((place.anchor, path)):
                found[f"{way} {path.removeprefix(folder)!r}"] = encoded(spec).readings
        if (address := (place.anchor, place.stored)) in self.overwritten:
            found["later 'as the file was saved last'"] = read(self.real[address])
        return found

    def write(self) -> None:
        for address, content in self.real.items():
            with suppress(FileExistsError):  # one shared image, under names that fold together
                _create(Path(*address), content)
        for folder in (*self.folders, *(link.parent for link in self.links)):
            folder.mkdir(parents=True, exist_ok=True)
        for link, target in self.links.items():
            link.symlink_to(os.path.relpath(target, link.parent))
        for address, spec in self.decoys.items():
            try:
                _create(Path(*address), encoded(spec).content)
            except OSError as error:
                # Where case or normalisation is ignored, the decoy may have the real file's name.
                if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                    raise
        for address in self.missing:  # written first, so that no decoy takes its place
            Path(*address).unlink(missing_ok=True)

    def served(self) -> dict[str, bytes]:
        """Return the files by URL path, for a server to hand out."""
        files = {key: encoded(spec).content for key, spec in self.decoys.items()} | self.real
        return {url_path(Path(key[1])): files[key] for key in files if key not in self.missing}


def stage_picture(
    picture: Picture, content: bytes, place: Location, files: ImageFiles
) -> str | bytes:
    """Add the image to `files` if its form names a file, and return what is passed."""
    form, content = FORMS[picture.form], corrupted(content, picture.damage)
    if form.reference_to:
        files.add(picture, place, content)
        return place.reference
    return data_url(content, picture.format) if form.family == "data-url" else content


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
