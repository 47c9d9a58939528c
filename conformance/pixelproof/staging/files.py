"""The image files of one scenario."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pixelproof.model.forms import FORMS, url_path
from pixelproof.model.scenario import Picture
from pixelproof.staging.layout import Place


@dataclass
class ImageFiles:
    """Collects the files, so that decoys can go last, into whatever names are still free."""

    real: dict[Path, bytes] = field(default_factory=dict)
    decoys: dict[Path, bytes] = field(default_factory=dict)
    missing: set[Path] = field(default_factory=set)
    links: dict[Path, Path] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    served: dict[str, bytes] = field(default_factory=dict)  # by URL path

    def add(self, picture: Picture, place: Place, content: bytes, decoys: dict[str, bytes]) -> None:
        missing = picture.damage == "missing"
        if FORMS[picture.form].family == "http":
            wanted = decoys if missing else {**decoys, place.relative: content}
            self.served |= {url_path(Path(path)): each for path, each in wanted.items()}
            return
        self.real[place.anchor / place.stored] = content
        for path, each in decoys.items():
            self.decoys.setdefault(place.anchor / path, each)
        if missing:
            self.missing.add(place.anchor / place.stored)
        if place.link:
            self.links[place.anchor / place.link[0]] = place.anchor / place.link[1]
        if place.folder:
            self.folders.add(place.anchor / place.folder)

    def write(self) -> None:
        for path, content in self.real.items():
            _create(path, content)
        for folder in (*self.folders, *(link.parent for link in self.links)):
            folder.mkdir(parents=True, exist_ok=True)
        for link, target in self.links.items():
            link.symlink_to(os.path.relpath(target, link.parent))
        for path, content in self.decoys.items():
            # A file system that folds case or normalisation cannot hold this decoy apart.
            with suppress(OSError):
                _create(path, content)
        for path in self.missing:  # written first, so that no decoy takes its place
            path.unlink()


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
