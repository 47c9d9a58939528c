"""Keep a user's own code, such as a reward that logs or caches, from changing their files.

What Python code writes goes to a copy in the temporary folder, and is read back from there. Any
other change that Python can see is refused. Compiled code and other programs are out of reach.
"""

import builtins
import io
import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable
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
}
_open, _mkdir = io.open, os.mkdir
_ours: list[Path] = []  # the folders that may be written
_copies: dict[Path, Path] = {}
_spellings: set[str] = set()  # of the diverted paths, as an exception would quote them


def explains(error: str) -> bool:
    """Whether an error comes from a change that we refused, or may come from one that we moved."""
    return NEEDS_FILES in error or any(spelling in error for spelling in _spellings)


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


def _for_reading(path: Any) -> Any:
    return _copies.get(_users(path), path) if _copies else path  # type: ignore[arg-type]


def _for_writing(path: Any, *, keeps_content: bool = True) -> Any:
    if not (whole := _users(path)):
        return path
    _spellings.update((str(whole), repr(os.fspath(path))))
    if whole not in _copies:
        copy = Path(tempfile.mkdtemp(), whole.name)
        if keeps_content and whole.is_file():
            shutil.copyfile(whole, copy)
        _copies[whole] = copy
    return _copies[whole]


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
    """No folder of the user's is needed, since each copy has one of its own."""
    if not (whole := _users(path)):
        _mkdir(path, *arguments, **options)
    elif whole.exists():
        raise FileExistsError(str(path))
    else:
        _spellings.update((str(whole), repr(os.fspath(path))))


def _on_copies(call: Callable[..., Any]) -> Callable[..., Any]:
    def diverted(*paths: Any, **handles: Any) -> Any:
        return call(*(paths if any(handles.values()) else map(_for_writing, paths)), **handles)

    return diverted


def _connect(call: Callable[..., Any]) -> Callable[..., Any]:
    def diverted(database: Any, *arguments: Any, **options: Any) -> Any:
        name = os.fspath(database)
        if options.get("uri") and name.startswith("file:"):
            if not any(word in name for word in ("mode=ro", "memory", "immutable=1")):
                raise PermissionError(NEEDS_FILES)
        elif name not in ("", ":memory:"):
            database = _for_writing(database)
        return call(database, *arguments, **options)

    return diverted


def _refuse_changes(event: str, arguments: tuple[Any, ...]) -> None:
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
    sqlite3.connect = _connect(sqlite3.connect)
    sys.addaudithook(_refuse_changes)
