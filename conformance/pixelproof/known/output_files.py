"""Write a user's file completely or not at all, and keep its mode, owner and links."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from pixelproof.api.errors import UsageError


def check_writable(path: Path, *, folder: bool = False) -> None:
    """Refuse a destination before the run starts. Creates nothing that stays."""
    if path.exists() and path.is_dir() != folder:
        problem = "it is not a folder" if folder else "it is a folder"
        raise UsageError(f"{path}: cannot be written: {problem}")
    if _descriptor(path) or _is_device(path):
        return
    real = real_path(path)
    nearest = next((path for path in (real, *real.parents) if path.exists()), real)
    probe = draft_in(nearest.parent if nearest == real and not folder else nearest)
    try:
        _existing_status(real)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def write_atomically(path: Path, text: str | bytes) -> None:
    """Create or replace a file. A device, a pipe or our own output is appended to."""
    content = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
    try:
        stream = _descriptor(path) or path
        if stream is path and not _is_device(path):
            _replace(real_path(path), content)
            return
        # A reader such as `head` may have closed the pipe.
        with suppress(BrokenPipeError), open(stream, "ab", closefd=stream is path) as file:
            file.write(content)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def real_path(path: Path) -> Path:
    """Follow links. Unlike `Path.resolve` before Python 3.13, this does not raise on a loop."""
    return Path(os.path.realpath(path))


def draft_in(folder: Path) -> Path:
    """Return an unused hidden name for something that is still being written."""
    return folder / f".pixelproof-{os.urandom(4).hex()}.tmp"


def _replace(path: Path, content: bytes) -> None:
    old, draft = _existing_status(path), draft_in(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        draft.write_bytes(content)
        if old is None or _take_on_identity(draft, path, old):
            draft.replace(path)
        else:  # only a write in place keeps its other names and its owner
            path.write_bytes(content)
    finally:
        draft.unlink(missing_ok=True)


def _take_on_identity(draft: Path, path: Path, old: os.stat_result) -> bool:
    """Give the draft the owner and permissions of `path`. Return whether it can replace it."""
    try:
        if hasattr(os, "chown"):
            os.chown(draft, old.st_uid, old.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)
    except OSError:
        return False
    return old.st_nlink <= 1


def _existing_status(path: Path) -> os.stat_result | None:
    """Return the status of what exists at `path`. Raise if it is read-only."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    # root may write to anything, so the mode is checked too. Windows ignores a folder's.
    is_marked = not status.st_mode & 0o222 and path.is_file()
    if is_marked or not os.access(path, os.W_OK):
        raise PermissionError(0, "it is read-only")
    return status


def _descriptor(path: Path) -> int | None:
    """Return our descriptor that already writes there, as under `>> build.log`."""
    named = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    for number in [int(named[1])] if named else (1, 2):
        with suppress(OSError):
            status = path.stat()
            if status.st_ino and os.path.samestat(status, os.fstat(number)):  # NUL has no inode
                return number
    return None


def _is_device(path: Path) -> bool:
    """Whether it is like /dev/null, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo()
