"""Find the file that a wrong reference probably means."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

CASE, ACCENTS = "the letter case differs", "the accents are encoded differently (NFC and NFD)"
EXTENSION, SPACE = "the extension differs", "white space or a line end surrounds a name"
MOVED = "the path starts in another folder"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic")
MEDIA_SUFFIXES = (*IMAGE_SUFFIXES, ".mp4", ".mkv", ".mov", ".webm", ".avi")
_CORRECTIONS: dict[str, Callable[[str], str]] = {
    SPACE: str.strip,
    "the reference is in quotes": lambda text: text.strip("\"'"),
    "the reference has backslashes for slashes": lambda text: text.replace("\\", "/"),
    "~ and variables are not expanded": lambda text: os.path.expandvars(os.path.expanduser(text)),  # noqa: PTH111
    "the reference has percent escapes": unquote,
}


class NearMiss(NamedTuple):
    file: Path
    differences: tuple[str, ...]


def near_miss(reference: str, start: Path, data_folder: Path) -> NearMiss | None:
    """Look for the file under the fewest changes. The framework starts paths at `start`."""
    candidates: list[tuple[str, tuple[str, ...]]] = [(reference, ())]
    for difference, correct in _CORRECTIONS.items():
        text, differences = candidates[-1]
        if correct(text) != text:
            candidates.append((correct(text), (*differences, difference)))
    found = [
        NearMiss(near.file, (*differences, *where, *near.differences))
        for text, differences in candidates
        for path, where in _places(Path(text), start, data_folder)
        if (near := _on_disk(path))
    ]
    return min(found, key=lambda miss: len(miss.differences), default=None)


def _places(path: Path, start: Path, data_folder: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    yield start / path, ()
    if not path.is_absolute() and start == data_folder:
        yield Path.cwd() / path, ("it is relative to the working folder, not to the data file",)
    elif not path.is_absolute():
        yield data_folder / path, ("it is relative to the data file, not to the working folder",)
    # Data that was moved keeps the ends of its paths.
    for at in range(1, len(path.parts)):
        tail = data_folder.joinpath(*path.parts[at:])
        if os.path.isfile(tail):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            yield tail, (MOVED,)


def _on_disk(path: Path) -> NearMiss | None:
    """Follow an absolute path, taking a similar name wherever a part is missing."""
    reached, differences = Path(path.anchor), dict[str, None]()
    for at, name in enumerate(path.parts[1:], 2):
        if os.path.exists(reached / name):  # noqa: PTH110
            reached /= name
            continue
        by_name, by_stem = _listing(reached)
        found = by_name.get(_folded(name))
        if not found and at == len(path.parts):
            found = by_stem.get(_folded(Path(name).stem)) or by_name.get(_folded(Path(name).stem))
        if not found:
            return None
        differences[_difference(name, found)] = None
        reached /= found
    return NearMiss(reached, tuple(differences)) if os.path.isfile(reached) else None  # noqa: PTH113


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    return _composed(name).casefold().strip()


def _difference(name: str, found: str) -> str:
    if _composed(name) == _composed(found):
        return ACCENTS
    if name.strip() == found.strip():
        return SPACE
    return CASE if _folded(name) == _folded(found) else EXTENSION


@lru_cache(maxsize=16)
def _listing(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Return a folder's names by their folded form, and those of its media by their stem."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208
    except (OSError, ValueError):
        return {}, {}
    media = (name for name in names if name.lower().endswith(MEDIA_SUFFIXES))
    return {_folded(name): name for name in names}, {_folded(Path(n).stem): n for n in media}
