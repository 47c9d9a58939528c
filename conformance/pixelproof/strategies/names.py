"""Names of files and folders that loaders get wrong."""

import sys

from hypothesis import strategies as st

from pixelproof.model.filesystem import name_objection

# One file name for each class. Random text almost never spells a valid escape, so we do.
NAME_CLASSES = {
    "plain": "image.png",
    "space": "a b.png",
    "cjk": "中文.png",
    "emoji": "🙂.png",
    "composed": "caf\u00e9.png",
    "decomposed": "cafe\u0301.png",
    "right-to-left": "\u05e9\u05dc\u05d5\u05dd.png",
    "bare-percent": "50%.png",
    "escaped-space": "a%20b.png",
    "escaped-percent": "a%25b.png",
    "escaped-twice": "a%2520b.png",
    "escaped-slash": "a%2Fb.png",
    "broken-escape": "a%zz%E4%.png",
    "hash": "a#b.png",
    "question-mark": "a?b.png",
    "plus": "a+b.png",
    "plus-and-space": "a+b c.png",
    "ampersand": "a&b=c.png",
    "semicolon": "a;b.png",
    "brackets": "a[1].png",
    "parentheses": "a(1).png",
    "asterisk": "a*.png",
    "tilde": "~a.png",
    "quotes": "a'b,c.png",
    "leading-dot": ".a.png",
    "leading-dash": "-a.png",
    "leading-space": " a.png",
    "trailing-space": "a.png ",
    "upper-case-extension": "A.PNG",
    "no-extension": "image",
    "long": "long" * 14 + ".png",
    "very-long": "長" * 80 + ".png",
    "http-prefix": "http_a.png",
    "scheme": "data:a.png",
    "double-colon": "a::b.png",
    "not-utf-8": "a\udce9.png",
}


def stem(name: str) -> str:
    return name.removesuffix(".png")


def name_pool(platform: str = sys.platform) -> list[str]:
    """List the names to draw from: about half of one class, and half of two."""
    names = [name for name in NAME_CLASSES.values() if not name_objection(name, platform)]
    pairs = [stem(first) + second for first in names[1:] for second in names[1:]]
    held = [name for name in pairs if not name_objection(name, platform)]
    return names * (len(held) // len(names)) + held


def file_names(*, platform: str = sys.platform) -> st.SearchStrategy[str]:
    """Draw names from one or two classes, which the platform's file system can hold."""
    return st.sampled_from(name_pool(platform))
