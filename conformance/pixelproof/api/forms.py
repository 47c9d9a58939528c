"""The ways to pass one image to a framework."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote


def native_path(path: Path) -> str:
    return str(path)


def forward_slashes(path: Path) -> str:
    return path.as_posix()


def other_case(path: Path) -> str:
    name = "".join(letter.swapcase() if letter.isascii() else letter for letter in path.name)
    return str(path.with_name(name))


def extended_path(path: Path) -> str:
    return "\\\\?\\" + str(path)


def file_uri(path: Path) -> str:
    return path.as_uri()


def localhost_uri(path: Path) -> str:
    return path.as_uri().replace("file://", "file://localhost", 1)


def lower_hex_uri(path: Path) -> str:
    return re.sub("%..", lambda escape: escape[0].lower(), path.as_uri())


def sub_delims_uri(path: Path) -> str:
    return path.as_uri().replace("%2B", "+").replace("%3B", ";")


def lower_drive_uri(path: Path) -> str:
    return re.sub("^file:///.", lambda head: head[0].lower(), path.as_uri())


def raw_uri(path: Path) -> str:
    return "file://" + str(path)


def one_slash_uri(path: Path) -> str:
    return path.as_uri().replace("file:///", "file:/", 1)


def upper_scheme_uri(path: Path) -> str:
    return path.as_uri().replace("file", "FILE", 1)


def drive_host_uri(path: Path) -> str:
    return path.as_uri().replace("file:///", "file://", 1)


def drive_bar_uri(path: Path) -> str:
    return path.as_uri().replace(path.drive, path.drive[0] + "|", 1)


def drive_escaped_uri(path: Path) -> str:
    return path.as_uri().replace(path.drive, path.drive[0].lower() + "%3A", 1)


def url_path(path: Path) -> str:
    return "/files/" + quote(os.fsencode(path.as_posix()))


def redirected_url_path(path: Path) -> str:
    return "/moved" + url_path(path)


@dataclass(frozen=True)
class Form:
    """One way to pass an image. A surface claims whole families of them."""

    family: str
    reference_to: Callable[[Path], str] | None = None  # None where no path is passed
    windows_only: bool = False
    advisory: bool = False
    stored_name: str = ""  # beside the bytes; real datasets give all rows the same one


# The first form of each family is its plainest.
FORMS = {
    "path": Form("path", native_path),
    "path-forward-slashes": Form("path", forward_slashes, windows_only=True),
    "path-other-case": Form("path", other_case, windows_only=True),
    "path-extended": Form("path", extended_path, windows_only=True, advisory=True),
    "relative": Form("relative", native_path),
    "uri": Form("uri", file_uri),
    "uri-localhost": Form("uri", localhost_uri),
    "uri-lower-hex": Form("uri", lower_hex_uri),
    "uri-sub-delims": Form("uri", sub_delims_uri),
    "uri-lower-drive": Form("uri", lower_drive_uri, windows_only=True),
    "uri-raw": Form("uri", raw_uri, advisory=True),
    "uri-one-slash": Form("uri", one_slash_uri, advisory=True),
    "uri-upper-scheme": Form("uri", upper_scheme_uri, advisory=True),
    "uri-drive-host": Form("uri", drive_host_uri, windows_only=True, advisory=True),
    "uri-drive-bar": Form("uri", drive_bar_uri, windows_only=True, advisory=True),
    "uri-drive-escaped": Form("uri", drive_escaped_uri, windows_only=True, advisory=True),
    "data-url": Form("data-url"),
    "http": Form("http", url_path),
    "http-redirect": Form("http", redirected_url_path),
    "bytes": Form("bytes"),
    "bytes-and-name": Form("bytes", stored_name="image.png"),
    "pil": Form("pil"),
    "hf-bytes": Form("hf-bytes", stored_name="image.png"),
    "hf-path": Form("hf-path", native_path),
}
FAMILIES = tuple(dict.fromkeys(form.family for form in FORMS.values()))

# The Hugging Face Image feature belongs to a whole column, so these mix only with each other.
FEATURE_FAMILIES = frozenset({"hf-bytes", "hf-path"})
