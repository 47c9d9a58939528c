"""Keep a user's own code, such as a reward that logs or caches, from changing their files.

What Python code writes goes to a copy in the temporary folder, and is read back from there. Any
other change that Python can see is refused. Compiled code and other programs are out of reach.
"""

import builtins
import errno
import genericpath
import io
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

NEEDS_FILES = "your code changes files in a way that the audit cannot keep apart from yours"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# The audit events that change a file, each with the places of its paths and their folder's handle.
_CHANGES: dict[str, tuple[tuple[int, ...], int | None]] = {
    "open": ((0,), None),
    "os.chmod": ((0,), 2),
    "os.link": ((0, 1), 3),
    "os.mkdir": ((0,), 2),
    "os.remove": ((0,), 1),
    "os.rename": ((0, 1), 3),
    "os.rmdir": ((0,), 1),
    "os.symlink": ((1,), 2),
    "os.truncate": ((0,), None),
    "os.utime": ((0,), 3),
    "shutil.rmtree": ((0,), 1),
    "sqlite3.connect": ((0,), None),
}
_NO_DATABASE_FILE = re.compile(r"(:memory:)?$|file:.*(mode=ro|memory|immutable=1)")
_open, _mkdir, _scandir = io.open, os.mkdir, os.scandir
_ours: list[Path] = []  # the folders that may be written
_spellings: set[str] = set()  # of the diverted paths, as an exception would quote them
_NO_FILE = re.compile(r"no such file|not exist|not ?found|(not|n't|to) (open|find)", re.IGNORECASE)


def explains(error: str) -> bool:
    """Whether an error comes from a change that we refused, or may come from one that we moved."""
    paths = (rf"(?<![\w./\\-]){re.escape(spelling)}(?![\w.-])" for spelling in _spellings)
    misses_copy = _NO_FILE.search(error) and any(re.search(path, error) for path in paths)
    return NEEDS_FILES in error or bool(misses_copy)


@contextmanager
def owning_up() -> Iterator[None]:
    """Say so in the exception, if our copies may have caused it."""
    try:
        yield
    except Exception as error:
        if explains(f"{type(error).__name__}: {error}"):
            raise PermissionError(NEEDS_FILES) from error
        raise


def _users(path: Any) -> Path | None:
    """Return the whole path, if it is none of ours, and no device or open handle."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    whole = Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100 - /dev/stderr is a link
    is_device = whole.parts[1:2] in [("dev",), ("proc",)] and not whole.is_relative_to("/dev/shm")
    if is_device or path == os.devnull:
        return None
    whole = Path(os.path.realpath(whole))
    return None if any(map(whole.is_relative_to, _ours)) else whole


def _copy_of(whole: Path) -> Path:
    return Path(tempfile.gettempdir(), "copies", whole.drive.strip(":\\"), *whole.parts[1:])


def _for_reading(path: Any) -> Any:
    """A folder that the user has is read as it is."""
    if not (_spellings and (whole := _users(path))):
        return path
    copy = _copy_of(whole)
    return copy if copy.is_file() or (copy.is_dir() and not os.path.lexists(whole)) else path


def _for_writing(path: Any, *, keeps_content: bool = True) -> Any:
    if not (whole := _users(path)):
        return path
    _spellings.update((str(whole), os.fsdecode(path)))
    copy = _copy_of(whole)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if keeps_content and not copy.exists() and whole.is_file():
        shutil.copyfile(whole, copy)
    return copy


def _open_copy(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
    if set(mode) & set("wax+"):
        return _open(_for_writing(file, keeps_content="w" not in mode), mode, *arguments, **options)
    return _open(_for_reading(file), mode, *arguments, **options)


def _open_handle(call: Callable[..., int]) -> Callable[..., int]:
    def diverted(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        if dir_fd is None:
            path = _for_writing(path) if flags & _WRITING else _for_reading(path)
        return call(path, flags, mode, dir_fd=dir_fd)

    return diverted


def _make_folder(path: Any, *arguments: Any, **options: Any) -> None:
    if (whole := _users(path)) and os.path.lexists(whole):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    _mkdir(_for_writing(path), *arguments, **options)


def _looking(call: Callable[..., Any]) -> Callable[..., Any]:
    def diverted(path: Any, *arguments: Any, **options: Any) -> Any:
        return call(path if options.get("dir_fd") else _for_reading(path), *arguments, **options)

    return diverted


class _Entries(AbstractContextManager[Any]):
    """What `os.scandir` returns, for entries that have been read already."""

    def __init__(self, entries: Iterable[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        pass

    close = __exit__


def _scan_with_copies(path: Any = ".") -> Any:
    """List a folder of the user's together with what their code has added to it."""
    whole = _users(path) if _spellings and not isinstance(path, bytes) else None
    if not (whole and _copy_of(whole).is_dir()):
        return _scandir(path)
    own = list(_scandir(path)) if os.path.lexists(whole) else []
    entries = {entry.name: entry for entry in (*_scandir(_copy_of(whole)), *own)}
    return _Entries(entries.values())


def _list_with_copies(path: Any = ".") -> list[Any]:
    return [entry.name for entry in _scan_with_copies(path)]


def _on_copies(call: Callable[..., Any]) -> Callable[..., Any]:
    def diverted(*paths: Any, **handles: Any) -> Any:
        return call(*(paths if any(handles.values()) else map(_for_writing, paths)), **handles)

    return diverted


def _connect(call: Callable[..., Any]) -> Callable[..., Any]:
    def diverted(database: Any, *arguments: Any, **options: Any) -> Any:
        if not (_NO_DATABASE_FILE.match(str(database)) or str(database).startswith("file:")):
            database = _for_writing(database)
        return call(database, *arguments, **options)

    return diverted


def _refuse_changes(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "sqlite3.connect" and _NO_DATABASE_FILE.match(str(arguments[0])):
        return
    if event not in _CHANGES or (event == "open" and not arguments[2] & _WRITING):
        return
    paths, handle = _CHANGES[event]
    is_within_handle = handle is not None and arguments[handle:][:1] not in [(), (None,), (-1,)]
    if not is_within_handle and any(_users(arguments[at]) for at in paths):
        raise PermissionError(NEEDS_FILES)


@cache
def protect(scratch: Path) -> None:
    """From now on, this process changes only files in `scratch` and in its temporary folder."""
    _ours.extend(Path(folder).resolve() for folder in (scratch, tempfile.gettempdir()))
    sys.dont_write_bytecode = True
    builtins.open = io.open = _open_copy
    os.open, os.mkdir = _open_handle(os.open), _make_folder
    for name in ("rename", "replace", "remove", "unlink"):
        setattr(os, name, _on_copies(getattr(os, name)))
    os.scandir, os.listdir = _scan_with_copies, _list_with_copies
    os.stat, os.access = _looking(os.stat), _looking(os.access)
    for name in ("exists", "isdir", "isfile"):  # Windows' own do not call `os.stat`
        setattr(os.path, name, getattr(genericpath, name))
    sqlite3.connect = sqlite3.dbapi2.connect = _connect(sqlite3.connect)
    sys.addaudithook(_refuse_changes)
