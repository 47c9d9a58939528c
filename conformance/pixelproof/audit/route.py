"""What an audit needs to know of one framework: its file format, and its way through a file."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pixelproof.audit.evidence import Source
from pixelproof.audit.options import Options
from pixelproof.audit.reading import Line
from pixelproof.model.job import Returned
from pixelproof.model.resize import Resize

OVER_LIMIT = "the prompt is really over the limit"


@dataclass(frozen=True)
class Parsed:
    """One row of a user's file."""

    record: Any = None  # as the framework will get it, marked with its number
    sources: list[Source] = field(default_factory=list)
    text: str = ""
    problem: str = ""  # what we can see is wrong with it, should the framework lose it


@dataclass(frozen=True)
class Work:
    """Rows by number, and the file that holds only them. A route says why it lost any."""

    rows: dict[int, Parsed]
    file: Path
    output: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Route:
    surface: str  # whose known defects and limits explain what is found
    suffixes: tuple[str, ...]
    prompt_column: str
    required: Callable[[Options], list[tuple[str, ...]]]
    parse: Callable[[Any, int, Path, Options], Parsed]
    connect: Callable[[Options], Callable[[Work], Iterable[Returned]]]
    resize: Resize | None


def respelled(line: Line, record: Any) -> bytes:
    """The line with a changed record, in its own escapes and line ending."""
    original = line.text or b""
    if record is None:
        return original
    text = json.dumps(record, ensure_ascii=original.isascii()).encode("utf-8", "backslashreplace")
    return text + (b"\r\n" if original.endswith(b"\r\n") else b"\n")


def parts_of(messages: Any) -> list[dict[str, Any]]:
    """The content parts of chat messages."""
    contents = [each.get("content") for each in messages]
    return [
        part
        for content in contents
        if isinstance(content, list)
        for part in content
        if isinstance(part, dict)
    ]
