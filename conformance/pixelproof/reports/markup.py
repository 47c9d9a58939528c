"""Markdown in which text stays text."""

import re
from collections.abc import Iterable, Sequence

from pixelproof.reports.text import one_line

# An underscore inside a word is no emphasis. A colon can begin a link or an emoji.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")
# No tag, link, cell border or backslash, even to a reader that knows nothing of code spans.
_CODE = re.compile(r"(?<![`\\])(`(?:(?!<[A-Za-z/!?]|\]\()[^`|\\])+`)(?!`)")


def escape(text: str) -> str:
    """Write special characters as entities, which mean nothing to Markdown or its tables."""
    return _SPECIAL.sub(lambda hit: f"&#{ord(hit[0])};", one_line(text))


def prose(text: str) -> str:
    """Like `escape`, but keep the `code` spans that can contain no markup."""
    parts = _CODE.split(one_line(text))
    return "".join(part if at % 2 else escape(part) for at, part in enumerate(parts))


def link(text: str, url: str) -> str:
    """Link the text, if the address is a plain web one."""
    is_web = re.fullmatch(r"https?://[\w./?=&%#+~:@-]+", url, re.ASCII)
    return f"[{escape(text)}]({url})" if is_web else escape(text)


def table(rows: Sequence[Iterable[str]]) -> str:
    """Lay out cells that are Markdown already. The first row is the header."""
    header, *body = (list(row) for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in (header, *body)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def block(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
