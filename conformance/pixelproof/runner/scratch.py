"""The private folders in which a run stages its files.

No name is random, and each kind has one length. A framework may parse a path, as base64 say, and
then its error depends on every character.
"""

import ctypes
import errno
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import quote
from zlib import crc32

from pixelproof.api.errors import UsageError
from pixelproof.checks.violation import Violation

# On Windows a long path would also set rows aside, by the limit of 260 characters.
_PLAIN = re.compile(
    r"[A-Za-z]:[\w.~\\-]{1,120}" if sys.platform == "win32" else r"[\w.~/-]{1,250}", re.ASCII
)
_PRIVATE = re.compile("pixelproof-[0-9a-f]{8}")
_LEAST_ROOM = 500_000  # bytes; below that, a framework's own writes fail in ways of their own
_NO_ROOM = re.compile(
    "|".join(map(os.strerror, (errno.ENOSPC, errno.EFBIG)))
    + "|[Qq]uota exceeded|[Nn]ot enough (disk space|space on the disk)"
)


class NoRoom(UsageError):
    """The scratch disk is full, so that nothing more can be judged."""


def make_scratch(parents: Sequence[str]) -> tuple[str, ...]:
    """Make a private folder in the first parent, and one in a later parent on another drive.

    Their paths are plain. A space or a bracket in them would be part of every scenario.
    """
    first, *others = map(Path, parents or [tempfile.gettempdir()])
    for parent in map(Path, parents):
        if not parent.is_dir():
            raise UsageError(f"{parent}: cannot stage files there: it is not a folder")
    made = [_plain_folder(first, substitutes=_usual_folders())]
    try:
        if parents and not Path(made[0]).parent.samefile(first):
            print(
                f"pixelproof: the path of --scratch is not plain; using {made[0]}", file=sys.stderr
            )
        apart = [path for path in others if _drive(path) != _drive(Path(made[0]))]
        made += [_plain_folder(path, substitutes=[]) for path in apart[-1:]]
        for folder in made:
            check_room(Path(folder))
    except UsageError:
        remove_scratch(made)
        raise
    return tuple(made)


def _plain_folder(parent: Path, substitutes: list[Path]) -> str:
    """Make a folder in `parent` if that has a plain path, or else in the first substitute."""
    for place in filter(None, map(_plain_path, (parent, *substitutes))):
        try:
            return str(new_folder(Path(place), "pixelproof-"))
        except OSError as error:
            if place == _plain_path(parent):
                raise UsageError(f"{parent}: cannot stage files there: {error.strerror}") from None
    raise UsageError(
        f"{parent}: cannot stage files there, since its path would change every scenario; "
        f"give --scratch a folder whose path is short and has only letters, digits and ._-"
    )


def _plain_path(folder: Path) -> str | None:
    path = str(folder.resolve())
    if sys.platform == "win32" and not _PLAIN.fullmatch(path):  # such as JOHNSM~1
        short = ctypes.create_unicode_buffer(len(path) + 100)
        ctypes.windll.kernel32.GetShortPathNameW(path, short, len(short))
        path = short.value
    return path if _PLAIN.fullmatch(path) else None


def _usual_folders() -> list[Path]:
    if sys.platform == "win32":
        names = [os.environ.get(name, ".") for name in ("TEMP", "PUBLIC", "PROGRAMDATA")]
    else:
        names = [tempfile.gettempdir(), "/tmp", "/var/tmp"]
    return [*map(Path, names), Path.cwd()]


def _drive(folder: Path) -> str | int:
    return folder.resolve().drive.lower() or folder.stat().st_dev


def check_room(folder: Path, said: str = "") -> None:
    """Raise NoRoom if the folder's disk is full, or if something `said` shows that it was."""
    there = next(path for path in (folder, *folder.parents) if path.exists())
    if _NO_ROOM.search(said) or shutil.disk_usage(there).free < _LEAST_ROOM:
        ours = (path for path in (folder, *folder.parents) if _PRIVATE.fullmatch(path.name))
        named = next(ours, folder).parent
        raise NoRoom(f"{named}: the disk is full; make room, or name another with --scratch")


def remove_scratch(folders: Sequence[str]) -> None:
    """Remove the folders, in several tries: Windows frees a killed process's files late."""
    for folder in folders:
        whole = "\\\\?\\" + folder if sys.platform == "win32" and folder[1] == ":" else folder
        for _ in range(20):
            try:
                shutil.rmtree(whole)
                break  # at once, since another run may now take the name
            except OSError:
                if not Path(folder).exists():
                    break
                time.sleep(0.1)


def new_folder(parent: Path, prefix: str, number: int = 0) -> Path:
    """Make a private folder with the first free number, from `number` on."""
    while True:
        folder = parent / f"{prefix}{number % 2**32:08x}"
        try:
            folder.mkdir(mode=0o700)
            return folder
        except FileExistsError:
            number += 1


@contextmanager
def staging_folders(scratch: tuple[Path, ...], content: object) -> Iterator[tuple[Path, ...]]:
    """Give a call a folder on each drive, and remove them afterwards.

    The name comes from what the folder will contain. So a replay uses the same path, and other rows
    get another one: the cache of `datasets` serves stale rows for a path that it knows.
    """
    name = new_folder(scratch[0], "s", crc32(ascii(content).encode())).name
    folders = tuple(root / name for root in scratch)
    try:
        yield folders
    finally:
        for folder in reversed(folders):
            shutil.rmtree(folder, ignore_errors=True)


def without_scratch(violation: Violation, scratch: tuple[Path, ...]) -> Violation:
    """Shorten the scratch paths to dots. A drive letter stays: it can be the defect."""
    folders = _forms_of(scratch)
    return replace(
        violation,
        actual=folders.sub("...", violation.actual),
        reference=folders.sub("...", violation.reference),
        output=folders.sub("...", violation.output),
    )


@cache
def _forms_of(scratch: tuple[Path, ...]) -> re.Pattern[str]:
    """Match a scenario's folder in a path, in the repr of one, or in a URI."""
    forms = []
    for root in scratch:
        native = str(root / "s")[len(root.anchor) :]
        posix = native.replace("\\", "/")
        forms += [native, repr(native)[1:-1], posix, quote(posix, errors="replace")]
    return re.compile(f"(?:{'|'.join(map(re.escape, forms))})[0-9a-f]{{8}}")
