"""Parse and serialize the files that users keep: cases, known defects and results."""

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli_w

from pixelproof.model.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

parse_toml = tomllib.loads
FORMAT = 1
TOML_MEGABYTES = 16
JSON_MEGABYTES = 500  # an audit's Result has a finding for each affected row
_DEEPEST = 40
T = TypeVar("T")
# TOML holds no lone surrogate, so it is spelled {U+DC80}; so is a brace that would pass for one.
_TO_SPELL = re.compile("[\ud800-\udfff]|\\{(?=U\\+[0-9A-F]{4}\\})")
_SPELLED = re.compile(r"\{U\+([0-9A-F]{4})\}")


def read_toml(path: Path) -> Any:
    document = _read(path, parse_toml, TOML_MEGABYTES)
    return _map_text(document, lambda text: _SPELLED.sub(lambda hit: chr(int(hit[1], 16)), text))


def read_json(path: Path) -> Any:
    return _read(path, json.loads, JSON_MEGABYTES)


def _read(path: Path, parse: Callable[[str], Any], megabytes: int) -> Any:
    try:
        content = _read_at_most(path, megabytes)
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
        document = parse(content.decode("utf-16" if wide else "utf-8-sig"))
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
        raise UsageError(f"{path}: the top level must hold the key `format`, set to {FORMAT}")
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
            # A lone surrogate is no key or choice. Spelled out, it gets an error with its place.
            msgspec.convert(_map_text(document, _spell), kind)
            raise UsageError(f"{path}: {error.object!r} is not valid Unicode") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None


def as_toml(value: object) -> str:
    return tomli_w.dumps(_map_text({"format": FORMAT, **msgspec.to_builtins(value)}, _spell))


def dotted_line(keys: Iterable[str], value: str) -> str:
    """Write `a.b = "value"`. Unlike a table's, such a line can be added to a file by hand."""
    quoted = (tomli_w.dumps({_spell(key): 0}).removesuffix(" = 0\n") for key in keys)
    return ".".join(quoted) + tomli_w.dumps({"_": _spell(value)}).strip().removeprefix("_")


def as_json(value: object) -> str:
    return json.dumps({"format": FORMAT, **msgspec.to_builtins(value)}, indent=1) + "\n"


def _spell(text: str) -> str:
    return _TO_SPELL.sub(lambda hit: f"{{U+{ord(hit[0]):04X}}}", text)


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
