"""Write a user's file whole or not at all."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pixelproof.model.errors import UsageError


def check_writable(path: Path, *, folder: bool = False) -> None:
    """Refuse a destination before the run that would be lost on it. Creates nothing that stays."""
    if path.exists() and path.is_dir() != folder:
        problem = "it is not a folder" if folder else "it is a folder"
        raise UsageError(f"{path}: cannot be written: {problem}")
    if _descriptor(path) or _is_device(path):
        return
    nearest = next((each for each in (path, *path.absolute().parents) if each.exists()), path)
    probe = _beside(path if nearest == path and not folder else nearest / "probe")
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def write_atomically(path: Path, text: str | bytes) -> None:
    content = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
    try:
        stream = _descriptor(path) or path
        if stream is not path or _is_device(path):
            # A reader such as `head` may have seen enough.
            with suppress(BrokenPipeError), open(stream, "ab", closefd=stream is path) as file:
                file.write(content)
            return
        path = path.resolve()  # a link stays a link
        draft = _beside(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def _descriptor(path: Path) -> int | None:
    """Return the descriptor of ours that already writes there, as under `>> build.log`."""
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


def _beside(path: Path) -> Path:
    return path.with_name(f".pixelproof-{os.urandom(4).hex()}.tmp")
