"""Find and decode a user's images ourselves, to compare them with the framework's."""

import base64
import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import Request, urlopen

from PIL import Image

from pixelproof.api.data_format import Flaw, Place, value_at
from pixelproof.api.resize import Resize, Resizing, Route
from pixelproof.api.scenario import Picture, Size
from pixelproof.api.secrets import masked
from pixelproof.api.traits import picture_traits
from pixelproof.audit.near_misses import near_miss
from pixelproof.audit.remote import is_remote
from pixelproof.audit.request import Bounds
from pixelproof.checks.truth import Readings, TrueImage, read

REMOTE = "a remote image; --allow-remote opens http and https URLs"
TOO_MANY_BYTES = "the row is over --max-row-bytes"
CORRUPT = Flaw(
    "an image is corrupt, or no image at all", "Fetch the image again, or remove the row."
)
_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(.*)", re.I | re.S)
_VALUE_KEYS = ("bytes", "image", "image_url", "video", "video_url", "audio", "url", "uri", "path")
# A struct has every key that any image of the file has, so its keys describe the other rows too.
_TRAITS_OF_KEYS = {
    "bytes": "any:family:bytes",
    "image": "any:family:path",
    "max_pixels": "any:max-pixels",
    "resized_height": "any:resize-to",
}
# Valid images for which Pillow has no decoder, or only with a plugin, by their first bytes.
_FOREIGN_FORMATS = {
    "SVG": rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<svg\b",
    "AVIF": rb".{4}ftyp(?:avi[fs]|mif1.{4,16}avif)",
    "HEIC": rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|.{4}JXL ",
    "JPEG XR": rb"II\xbc",
    "PDF": rb"%PDF-",
    "DICOM": rb".{128}DICM",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(?:RADIANCE|RGBE)",
    "camera raw": rb"II\*\0.{4}CR|.{4}ftypcrx |FUJIFILMCCD-RAW|IIRO|IIU\0",
    "NumPy arrays": rb"\x93NUMPY",
}
_NOT_IMAGES = {
    rb"version https://git-lfs": Flaw("an image is only a Git LFS pointer", "Run git lfs pull."),
    rb"(?i)\s*<(?:!doctype html|html)": Flaw(
        "an image is a web page", "A download saved an error page. Fetch the image again."
    ),
    rb".{4}ftyp|\x1aE\xdf\xa3": Flaw("an image is a video", "List it with the row's videos."),
}


class Unchecked(Exception):
    """The row is not handed to the framework. The argument says why."""


class TooLarge(Unchecked):
    """The row is over a size limit. It is not handed over, and gets a warning."""


class Missing(Unchecked):
    """The row cannot be checked, and cannot be trained on either. The argument is its Source."""


@dataclass(frozen=True)
class AnySize(Resize):
    """A user's processor may resize however it likes; the image has to be the same."""

    def leaves(self, size: Size) -> bool:
        return False

    def routes_to(self, size: Size, result: Size) -> list[Route]:
        return [(Resizing(result),)]


@dataclass(frozen=True)
class Source:
    """One image or video file as a row names it, and what a look at its header has shown."""

    value: str | bytes | None
    place: Place = ()  # of the value itself
    traits: frozenset[str] = frozenset()  # what only its record can tell
    max_pixels: int = 0
    content: bytes | Path | None = field(default=None, repr=False)
    size: Size = (1, 1)
    length: int = 0
    flaw: Flaw | None = None

    @property
    def reference(self) -> str:
        if isinstance(self.value, str):
            if self.form == "data-url":
                return f"{self.value[:40]}..."
            # Masked before it is cut, since half a password is not recognised.
            shown = self.value[:5000]
            return (masked(shown, [shown]) if is_remote(shown) else shown)[:500]
        return f"<{len(self.value):,} bytes>" if self.value is not None else "<no image>"

    @property
    def form(self) -> str:
        if not isinstance(self.value, str):
            return "bytes"
        starts = {"data:": "data-url", "file://localhost/": "uri-localhost", "file:": "uri"}
        starts |= {"http://": "http", "https://": "http"}
        return next((form for key, form in starts.items() if self.value.startswith(key)), "path")

    @property
    def is_local(self) -> bool:
        """Whether it names a file on this machine."""
        is_name = isinstance(self.value, str) and self.form != "data-url"
        return is_name and not is_remote(str(self.value))

    def open(self) -> IO[bytes]:
        content = self.content
        return content.open("rb") if isinstance(content, Path) else io.BytesIO(content or b"")


def innermost(record: Any, place: Place) -> Place:
    """Go into a dict such as {"image": path}, down to the value itself."""
    entry = value_at(record, place)
    keys = [key for key in _VALUE_KEYS if isinstance(entry, dict) and entry.get(key) is not None]
    return innermost(record, (*place, keys[0])) if keys else place


def source_at(record: Any, place: Place) -> Source:
    entry, inner = value_at(record, place), innermost(record, place)
    value, options = value_at(record, inner), entry if isinstance(entry, dict) else {}
    traits = {trait for key, trait in _TRAITS_OF_KEYS.items() if key in options}
    traits |= {"inline"} if "content" in place else set()
    traits |= {"resize-to"} if options.get("resized_height") else set()
    return Source(
        value if isinstance(value, str | bytes) else None,
        inner,
        frozenset(traits),
        options.get("max_pixels") or 0,
    )


def _uri_paths(uri: str) -> tuple[Path, Path]:
    """Return the file that a URI names, and the one that its text names without decoding."""
    match = _FILE_URI.fullmatch(uri)
    raw = match[1] if match else uri
    raw = raw[1:] if os.name == "nt" and re.match("/[A-Za-z]:", raw) else raw
    return Path(os.fsdecode(unquote_to_bytes(raw))), Path(raw)


def locate(source: Source, bounds: Bounds, start: Path, data_folder: Path) -> Source:
    """Find the content. A relative path begins at `start`."""
    value = source.value
    if value is None:
        advice = "Give a path, a URL or bytes in its place, or remove the row."
        return replace(source, flaw=Flaw("an entry has no image", advice))
    if isinstance(value, bytes):
        return replace(source, content=value, length=len(value))
    if source.form == "data-url":
        return _decoded(source, value.partition(",")[2])
    if is_remote(value):
        return _fetched(source, value, bounds)
    # "file://" + path is no URI, but it is what the user meant when only that file exists.
    paths = _uri_paths(value) if source.form.startswith("uri") else (Path(value),)
    # Path.exists raises on a name that is too long.
    path = next((start / path for path in paths if os.path.exists(start / path)), None)  # noqa: PTH110
    if path is None and value.startswith(("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")):
        advice = "Start it with data:image/png;base64, or store the bytes."
        flaw = Flaw("an image is bare base64", advice, only_explains=True)
        return replace(_decoded(source, value), flaw=flaw)
    if path is None:
        return _missing(source, str(paths[0]), start, data_folder)
    if path.is_dir():
        return replace(source, flaw=Flaw("a reference names a folder", "Name a file in it."))
    if not path.is_file():
        raise Unchecked("an image is a device or a pipe")
    return replace(source, content=path, length=path.stat().st_size)


def _decoded(source: Source, text: str) -> Source:
    try:
        content = base64.b64decode(text + "==")
    except ValueError:
        return replace(source, flaw=CORRUPT)
    return replace(source, content=content, length=len(content))


def _fetched(source: Source, url: str, bounds: Bounds) -> Source:
    if not (bounds.allow_remote and source.form == "http"):
        raise Unchecked(REMOTE)
    try:
        with urlopen(_request(url), timeout=30) as response:
            content = response.read(bounds.max_row_bytes + 1)
    except Exception as error:  # http.client has exceptions of its own
        return replace(source, flaw=Flaw("a URL cannot be fetched", f"Correct it: {error}."))
    return replace(source, content=content, length=len(content))


def _request(url: str) -> Request:
    """Send a URL's user and password as a header, as the frameworks' HTTP libraries do."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = Request(parts._replace(netloc=host).geturl())
    if login:
        encoded = base64.b64encode(unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {encoded}")
    return request


def _missing(source: Source, path: str, start: Path, data_folder: Path) -> Source:
    """Describe a missing file. If the framework opens a near miss, that file is the truth."""
    media = {"video": "a video", "unread": "a media"}
    missing = f"{next((media[k] for k in media if k in source.traits), 'an image')} file is missing"
    near = near_miss(path, start, data_folder) if len(path) < 5000 else None
    if near is None:
        advice = "Restore the file or correct the reference. Run the audit where training runs."
        return replace(source, flaw=Flaw(missing, advice))
    reason = f"{missing}: {', and '.join(near.differences)}"
    flaw = Flaw(reason, f"Refer to the file that is there: {near.file}", only_explains=True)
    return replace(source, content=near.file, length=near.file.stat().st_size, flaw=flaw)


def inspect(source: Source) -> Source:
    """Read an image's header, without decoding it."""
    if source.content is None:
        return source
    try:
        with source.open() as stream, Image.open(stream) as image:
            return replace(source, size=image.size)
    except Image.DecompressionBombError:
        raise TooLarge("an image has more pixels than Pillow decodes") from None
    except PermissionError:
        flaw = Flaw("an image file may not be read", "Give the job's user permission to read it.")
    except Exception:  # Pillow's decoders raise all kinds
        flaw = _why_unreadable(source)
    return replace(source, content=None, flaw=source.flaw or flaw)


def _why_unreadable(source: Source) -> Flaw:
    head = b""
    with suppress(OSError), source.open() as stream:
        head = stream.read(4096)
    for name, pattern in _FOREIGN_FORMATS.items():
        if re.match(pattern, head, re.S):
            return Flaw(f"Pillow cannot read {name}", "Convert it to PNG or JPEG.")
    return next((flaw for key, flaw in _NOT_IMAGES.items() if re.match(key, head, re.S)), CORRUPT)


def _readings(source: Source) -> Readings:
    with suppress(Exception), source.open() as stream:  # a truncated file fails only now
        return read(stream.read())
    return {}


def traits_of(source: Source) -> frozenset[str]:
    picture = Picture(form=source.form, size=source.size, max_pixels=source.max_pixels)
    return source.traits.union(picture_traits(picture, source.reference))


def true_image(source: Source, resize: Resize | None, context: frozenset[str]) -> TrueImage:
    def decoys() -> Mapping[str, Readings]:
        raw = _uri_paths(source.value)[1] if isinstance(source.value, str) else None
        if not source.form.startswith("uri") or not raw or raw == source.content:
            return {}
        return {f"escaped {raw.name!r}": _readings(replace(source, content=raw))}

    return TrueImage(
        source.reference, _readings(source), traits_of(source) | context, resize, decoys
    )
