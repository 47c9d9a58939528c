"""The ways a name gets misread. A decoy is another image, stored under the misread name."""

import posixpath
import re
from collections.abc import Callable
from unicodedata import normalize
from urllib.parse import quote, unquote


def _escape(path: str, safe: str = "/") -> str:
    return quote(path, safe=safe, errors="surrogatepass")


MISREADINGS: dict[str, Callable[[str], str]] = {
    "escaped": _escape,
    "escaped-lower-hex": lambda path: re.sub("%..", lambda hit: hit[0].lower(), _escape(path)),
    "escaped-but-sub-delims": lambda path: _escape(path, safe="/+;"),
    "unescaped": unquote,
    "plus-as-space": lambda path: path.replace("+", " "),
    "cut-at-fragment": lambda path: path.partition("#")[0],
    "cut-at-query": lambda path: path.partition("?")[0],
    "cut-at-parameter": lambda path: path.partition(";")[0],
    "composed": lambda path: normalize("NFC", path),
    "decomposed": lambda path: normalize("NFD", path),
    "stripped": str.strip,
    "lower-case": str.lower,
    "compatible": lambda path: normalize("NFKC", path),
    "case-folded": str.casefold,
    "plain-spaces": lambda path: re.sub(r"\s+", " ", path),
    "printable-only": lambda path: "".join(filter(str.isprintable, path)),
    "backslash-as-slash": lambda path: path.replace("\\", "/"),
    "dots-collapsed": posixpath.normpath,
    "glob": lambda path: (
        re.sub(r"\[([^]/])[^]/]*\]", r"\1", path).replace("*", "").replace("?", "x")
    ),
}


def misread(path: str, ways: tuple[str, ...] = tuple(MISREADINGS)) -> dict[str, str]:
    """Each other path that `path` can be taken for, with the first way that leads there."""
    found: dict[str, str] = {}
    for way in ways:
        found.setdefault(MISREADINGS[way](path), way)
    found.pop(path, None)
    return found
