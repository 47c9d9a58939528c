"""Find and decode a user's images ourselves, so that the framework has something to differ from."""

import base64
import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote_to_bytes
from urllib.request import urlopen

from PIL import Image

from pixelproof.audit.options import Options
from pixelproof.judge.truth import Readings, TrueImage, read
from pixelproof.model.resize import Resize, Resizing, Route
from pixelproof.model.scenario import Picture, Size
from pixelproof.model.traits import picture_traits

MISSING, CORRUPT = "an image file is missing", "an image is corrupt, or no image at all"
_REMOTE = re.compile(
    r"(?!file:)[a-z][a-z0-9+.-]+://|file://(?!/|localhost/|[a-z]:)|(file:/*)?(//|\\\\)[^/\\?]", re.I
)
_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(.*)", re.I | re.S)


class Unchecked(Exception):
    """The row is not handed to the framework. The argument says why."""


class TooLarge(Unchecked):
    """Likewise, and the row is listed."""


@dataclass(frozen=True)
class AnySize(Resize):
    """A user's processor may resize however it likes; the picture has to be the same."""

    def leaves(self, size: Size) -> bool:
        return False

    def routes_to(self, size: Size, result: Size) -> list[Route]:
        return [(Resizing(result),)]


ANY_SIZE = AnySize()


@dataclass(frozen=True)
class Source:
    """One image as a row names it, and what a look at its header has shown."""

    value: str | bytes | None
    traits: frozenset[str] = frozenset()  # what only the row's format can tell
    max_pixels: int = 0
    content: bytes | Path | None = field(default=None, repr=False)
    size: Size = (1, 1)
    length: int = 0
    problem: str = ""

    @property
    def reference(self) -> str:
        if isinstance(self.value, str):
            return f"{self.value[:40]}..." if self.form == "data-url" else self.value[:500]
        return f"<{len(self.value):,} bytes>" if self.value is not None else "<no image>"

    @property
    def form(self) -> str:
        if not isinstance(self.value, str):
            return "bytes"
        starts = {"data:": "data-url", "file://localhost/": "uri-localhost", "file:": "uri"}
        starts |= {"http://": "http", "https://": "http"}
        return next(
            (form for start, form in starts.items() if self.value.startswith(start)), "path"
        )


def is_remote(value: str) -> bool:
    value = value.strip()
    local_uri = re.match(r"file:///(?![/\\])|file://(localhost/|[a-z]:)", value, re.I)
    return not local_uri and (
        bool(_REMOTE.match(value)) or "::" in value.partition("://")[0] != value
    )


def _uri_paths(uri: str) -> tuple[Path, Path]:
    """The file that a URI names, and the one that its text spells without decoding."""
    match = _FILE_URI.fullmatch(uri)
    raw = match[1] if match else uri
    raw = raw[1:] if os.name == "nt" and re.match("/[A-Za-z]:", raw) else raw
    return Path(os.fsdecode(unquote_to_bytes(raw))), Path(raw)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _locate(source: Source, options: Options) -> bytes | Path | None:
    value = source.value
    if not isinstance(value, str):
        return value
    if source.form == "data-url":
        return base64.b64decode(value.partition(",")[2] + "==")
    if is_remote(value):
        if not (options.allow_remote and source.form == "http"):
            raise Unchecked("a remote image; --allow-remote opens http and https URLs")
        with urlopen(value, timeout=30) as response:
            return response.read(options.max_row_bytes + 1)
    # "file://" + path is no URI, but it is what the user meant when only that file exists.
    paths = _uri_paths(value) if value.lower().startswith("file:") else (Path(value),)
    path = next(filter(_exists, paths), None)
    if path and not (path.is_file() or path.is_dir()):
        raise Unchecked("an image is a device or a pipe")
    return path if path and path.is_file() else None


def inspect(source: Source, options: Options) -> Source:
    """Find the image and read its header, without decoding it."""
    try:
        content = _locate(source, options)
    except (OSError, ValueError):
        return replace(source, problem=CORRUPT if source.form == "data-url" else MISSING)
    if content is None:
        return replace(source, problem=MISSING)
    length = content.stat().st_size if isinstance(content, Path) else len(content)
    source = replace(source, content=content, length=length)
    try:
        with Image.open(content if isinstance(content, Path) else io.BytesIO(content)) as image:
            return replace(source, size=image.size)
    except Image.DecompressionBombError:
        raise TooLarge("an image has more pixels than Pillow decodes") from None
    except Exception:  # Pillow's decoders raise all kinds
        return replace(source, problem=CORRUPT)


def _readings(content: bytes | Path | None) -> Readings:
    with suppress(Exception):
        return read(content.read_bytes() if isinstance(content, Path) else content or b"")
    return {}


def true_image(source: Source, resize: Resize | None, context: frozenset[str]) -> TrueImage:
    def decoys() -> Mapping[str, Readings]:
        raw = _uri_paths(source.value)[1] if isinstance(source.value, str) else None
        if not source.form.startswith("uri") or not raw or raw == source.content:
            return {}
        return {f"escaped {raw.name!r}": _readings(raw)}

    picture = Picture(form=source.form, size=source.size, max_pixels=source.max_pixels)
    traits = picture_traits(picture, source.reference) | source.traits | context
    readings = {} if source.problem else _readings(source.content)
    return TrueImage(source.reference, readings, frozenset(traits), resize, decoys)
