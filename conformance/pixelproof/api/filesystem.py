"""Which names a platform's usual file system allows."""

import re
import sys

_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|COM[0-9¹²³]|LPT[0-9¹²³]) *(\..*)?", re.I)
_RESERVED = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_SURROGATE = re.compile("[\ud800-\udfff]")
WINDOWS_MAX_PATH = 259


def is_undecodable(name: str) -> bool:
    """Whether the name has bytes that are not UTF-8, which Python decodes as lone surrogates."""
    return bool(_SURROGATE.search(name))


def name_objection(name: str, platform: str = sys.platform) -> str | None:
    """Why `platform` cannot store a file of this name, or None if it can."""
    if name in ("", ".", "..") or "\0" in name:
        return "not a file name"
    try:
        length = len(name.encode("utf-8", "surrogateescape" if platform == "linux" else "strict"))
    except UnicodeEncodeError:
        return "this file system allows only valid Unicode names"
    if length > 255:
        return "the name is longer than 255 bytes"
    if platform == "win32":
        if _RESERVED.search(name):
            return "Windows reserves a character of the name"
        if _DEVICE.fullmatch(name):
            return "Windows reserves the name for a device"
        if name.endswith((".", " ")):
            return "Windows strips a trailing dot or space"
    return None


def path_objection(root: str, relative: str, platform: str = sys.platform) -> str | None:
    """Why `platform` cannot store the slash-separated path `relative` under `root`."""
    for name in relative.split("/"):
        if objection := name_objection(name, platform):
            return objection
    if platform == "win32":
        units = len(f"{root}/{relative}".encode("utf-16-le")) // 2
        if units > WINDOWS_MAX_PATH:
            return "the path is past the 260-character limit of Windows"
    return None
