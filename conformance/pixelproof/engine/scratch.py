"""The private folders in which a run stages its files."""

import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from urllib.parse import quote

from pixelproof.judge.violation import Violation
from pixelproof.model.errors import UsageError

_folder_numbers = count()


def make_scratch(parents: Sequence[str]) -> tuple[str, ...]:
    """Make a private folder in each parent, or one in the system's temporary folder."""
    made: list[str] = []
    for parent in parents or [tempfile.gettempdir()]:
        try:
            made.append(str(Path(tempfile.mkdtemp(prefix="pixelproof-", dir=parent)).resolve()))
        except OSError as error:
            remove_scratch(made)
            raise UsageError(f"{parent}: cannot stage files there: {error.strerror}") from None
    return tuple(made)


def remove_scratch(folders: Sequence[str]) -> None:
    """Remove the folders, in several tries: Windows frees a killed process's files late."""
    for folder in folders:
        whole = "\\\\?\\" + folder if sys.platform == "win32" and folder[1] == ":" else folder
        for _ in range(20):
            shutil.rmtree(whole, ignore_errors=True)
            if not Path(folder).exists():
                break
            time.sleep(0.1)


def new_folder_name() -> str:
    """Name a call's folder. The cache of `datasets` serves stale rows for a path that it knows."""
    return f"s{next(_folder_numbers)}"


@contextmanager
def staging_folders(scratch: tuple[Path, ...], name: str) -> Iterator[tuple[Path, ...]]:
    """Give a call a folder on each drive, and remove them afterwards."""
    folders = tuple(root / name for root in scratch)
    try:
        yield folders
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


def without_scratch(violation: Violation, scratch: tuple[Path, ...]) -> Violation:
    """Shorten the random scratch paths to dots. A drive letter stays: it can be the defect."""
    folders = _spellings_of(scratch)
    return replace(
        violation,
        actual=folders.sub("...", violation.actual),
        reference=folders.sub("...", violation.reference),
        output=folders.sub("...", violation.output),
    )


@cache
def _spellings_of(scratch: tuple[Path, ...]) -> re.Pattern[str]:
    """Match a scenario's folder in a path, in the repr of one, or in a URI."""
    spellings = []
    for root in scratch:
        native = str(root / "s")[len(root.anchor) :]
        posix = native.replace("\\", "/")
        spellings += [native, repr(native)[1:-1], posix, quote(posix, errors="replace")]
    return re.compile(f"(?:{'|'.join(map(re.escape, spellings))})[0-9]+")
