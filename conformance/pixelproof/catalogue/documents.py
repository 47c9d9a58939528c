"""Read and write the files that users keep: cases, known defects and results."""

import codecs
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli_w

from pixelproof.model.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
T = TypeVar("T")
# TOML holds no lone surrogate, so it is spelled {U+DC80}; so is a brace that would pass for one.
_TO_SPELL = re.compile("[\ud800-\udfff]|\\{(?=U\\+[0-9A-F]{4}\\})")
_SPELLED = re.compile(r"\{U\+([0-9A-F]{4})\}")


def read_toml(path: Path) -> Any:
    return _map_text(_read(path, tomllib.loads), _SPELLED, lambda hit: chr(int(hit[1], 16)))


def read_json(path: Path) -> Any:
    return _read(path, json.loads)


def _read(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        content = path.read_bytes()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
        document = parse(content.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    found = document.pop("format", None) if isinstance(document, dict) else None
    if type(found) is int and found > FORMAT:
        raise UsageError(f"{path}: format {found} is newer than this pixelproof reads; upgrade it")
    if type(found) is not int or found != FORMAT:
        raise UsageError(f"{path}: the top level must hold the key `format`, set to {FORMAT}")
    return document


def convert(document: Any, kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None


def as_toml(value: object) -> str:
    plain = {"format": FORMAT, **msgspec.to_builtins(value)}
    return tomli_w.dumps(_map_text(plain, _TO_SPELL, lambda hit: f"{{U+{ord(hit[0]):04X}}}"))


def as_json(value: object) -> str:
    return json.dumps({"format": FORMAT, **msgspec.to_builtins(value)}, indent=1) + "\n"


def _map_text(value: Any, pattern: re.Pattern[str], change: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, pattern, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(item, pattern, change) for item in value]
    return pattern.sub(change, value) if isinstance(value, str) else value


def check_writable(path: Path, *, folder: bool = False) -> None:
    """Refuse a destination before the run that would be lost on it. Creates nothing that stays."""
    if path.exists() and path.is_dir() != folder:
        problem = "it is not a folder" if folder else "it is a folder"
        raise UsageError(f"{path}: cannot be written: {problem}")
    if _is_device(path):
        return
    nearest = next((each for each in (path, *path.absolute().parents) if each.exists()), path)
    probe = _beside(path if nearest == path and not folder else nearest / "probe")
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def write_atomically(path: Path, text: str) -> None:
    content = text.encode("utf-8", "backslashreplace")
    try:
        if _is_device(path):
            path.write_bytes(content)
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


def _is_device(path: Path) -> bool:
    """Whether it is like /dev/stdout, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo()


def _beside(path: Path) -> Path:
    return path.with_name(f".pixelproof-{os.urandom(4).hex()}.tmp")
