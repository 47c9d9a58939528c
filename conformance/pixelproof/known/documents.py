"""Parse and serialize the files that users keep: cases, known defects and results."""

import codecs
import copy
import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from pixelproof.api.errors import UsageError

FORMAT = 1
TOML_MEGABYTES = 16
JSON_MEGABYTES = 500  # an audit's Result has a finding for each affected row
_DEEPEST = 40
T = TypeVar("T")
# TOML has no lone surrogates, so one is written {U+DC80}. So is a brace that would look like one,
# and ESC, which some releases of tomlkit write in a way that other readers refuse.
_TO_ESCAPE = re.compile("[\x1b\ud800-\udfff]|\\{(?=U\\+[0-9A-F]{4}\\})")
_ESCAPED = re.compile(r"\{U\+([0-9A-F]{4})\}")


def parse_toml(text: str) -> Any:
    return copy.deepcopy(_parsed_toml(text))


@lru_cache(maxsize=64)  # a run reads the catalogue several times, and tomlkit is slow
def _parsed_toml(text: str) -> Any:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def read_toml(path: Path) -> Any:
    document = _read(path, parse_toml, TOML_MEGABYTES)
    return _map_text(document, lambda text: _ESCAPED.sub(lambda hit: chr(int(hit[1], 16)), text))


def read_json(path: Path) -> Any:
    return _read(path, json.loads, JSON_MEGABYTES)


def read_text(path: Path, megabytes: int = TOML_MEGABYTES) -> str:
    content = _read_at_most(path, megabytes)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
    return content.decode("utf-16" if wide else "utf-8-sig")


def _read(path: Path, parse: Callable[[str], Any], megabytes: int) -> Any:
    try:
        document = parse(read_text(path, megabytes))
        _check_depth(document, [])
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path}: its values are nested over {_DEEPEST} deep") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    found = document.pop("format", None) if isinstance(document, dict) else None
    if type(found) is int and found > FORMAT:
        raise UsageError(f"{path}: format {found} is newer than this pixelproof reads; upgrade it")
    if type(found) is not int or found != FORMAT:
        raise UsageError(f"{path}: the top level must have the key `format`, set to {FORMAT}")
    return document


def _read_at_most(path: Path, megabytes: int) -> bytearray:
    content = bytearray()
    with path.open("rb") as file:  # in pieces, since a device or a pipe has no size to ask for
        while piece := file.read(1_000_000):
            content += piece
            if len(content) > megabytes * 1_000_000:
                raise ValueError(f"it is over {megabytes} MB, the most that is read of such a file")
    return content


def _check_depth(value: Any, place: list[object]) -> None:
    if len(place) > _DEEPEST:
        start = ".".join(map(str, place[:6]))
        raise ValueError(f"its values are nested over {_DEEPEST} deep - at `$.{start:.200}...`")
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_depth(item, [*place, key])


def convert(document: Any, kind: type[T], path: Path) -> T:
    try:
        try:
            return msgspec.convert(document, kind)
        except UnicodeEncodeError as error:
            # A lone surrogate is no key or choice. Escaped, it gets an error with its place.
            msgspec.convert(_map_text(document, _escape), kind)
            raise UsageError(f"{path}: {error.object!r} is not valid Unicode") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None


def as_plain_data(value: object) -> Any:
    """Return the value as dicts and lists that TOML can store."""
    return _map_text(msgspec.to_builtins(value), _escape)


def as_toml(value: object) -> str:
    return tomlkit.dumps({"format": FORMAT, **as_plain_data(value)})


def dotted_line(keys: Iterable[str], value: str) -> str:
    """Write `a.b = "value"`. Unlike a table's, such a line can be added to a file by hand."""
    key = ".".join(tomlkit.key(_escape(key)).as_string() for key in keys)
    return f"{key} = {tomlkit.item(_escape(value)).as_string()}"


def as_json(value: object) -> str:
    return json.dumps({"format": FORMAT, **msgspec.to_builtins(value)}, indent=1) + "\n"


def _escape(text: str) -> str:
    return _TO_ESCAPE.sub(lambda hit: f"{{U+{ord(hit[0]):04X}}}", text)


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
