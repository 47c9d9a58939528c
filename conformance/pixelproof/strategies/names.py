"""Names of files and folders that loaders get wrong."""

import re
import string
import sys
from collections.abc import Callable
from functools import cache

from hypothesis import strategies as st

from pixelproof.api.filesystem import name_objection
from pixelproof.strategies.choices import Choose, by_hypothesis

# One file name for each class. Random text almost never contains a valid escape.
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


# Each kind of Unicode that some library rewrites.
UNICODE_CLASSES = {
    "no-break-space": "a\u00a0b.png",
    "narrow-no-break-space": "a\u202fb.png",
    "ideographic-space": "a\u3000b.png",
    "two-spaces": "a  b.png",
    "line-separators": "a\u2028b\u2029c\x85d.png",
    "full-width": "ａ（１）.png",
    "full-width-slash": "a／b：c.png",
    "ligature": "ﬁle².png",
    "half-width-kana": "ｶﾞ.png",
    "singletons": "\u212b\u2126\u212a.png",
    "hangul": "한글.png",
    "sharp-s": "straße.png",
    "dotted-i": "İı.png",
    "final-sigma": "ΟΔΟΣ-οδος.png",
    "zero-width": "a\u200bb\u200dc.png",
    "direction-marks": "a\u200eb\u202ac.png",
    "soft-hyphen": "a\u00adb.png",
    "byte-order-mark": "a\ufeffb.png",
    "variation-selector": "\u2764\ufe0f.png",
    "curly-quotes": "a’b“c”–d….png",
}
# Names that programs make, or that some program reads as more than a name.
SOFTWARE_NAMES = (
    "Screenshot 2024-03-05 at 9.41.07\u202fAM.png",
    "Capture d’écran 2024-03-05 à 09.41.07.png",
    "截屏2024-03-05 上午9.41.07.png",
    "スクリーンショット 2024-03-05 094107.png",
    "Снимок экрана (12).png",
    "IMG_0001.JPG",
    "image (1) - Copy.jpeg",
    "photo.jpg?w=640&h=480",
    "logo@2x.png",
    "clip.mp4_frame_000010.png",
    "frame_%05d.png",
    "2024-03-05T09:41:07+01:00.png",
    "scan_jpg.rf.0a1b2c.jpg",
    "._a.png",
    "$HOME.png",
    "%TEMP%.png",
    "{0}{a,b}.png",
    "0001",
)
_CONTROLS = "".join(map(chr, [*range(1, 32), 127]))
# Letters, digits and most control characters share a name; any other character gets its own.
ASCII_NAMES = (
    f"{string.ascii_lowercase}{string.digits}.png",
    f"{string.ascii_uppercase}.png",
    *(f"a{mark}b.png" for mark in string.punctuation.replace("/", "") + "\t\n\r"),
    "a" + re.sub("[\t\n\r]", "", _CONTROLS) + "b.png",
)
LISTED_NAMES = tuple(
    dict.fromkeys(
        (*NAME_CLASSES.values(), *ASCII_NAMES, *UNICODE_CLASSES.values(), *SOFTWARE_NAMES)
    )
)
_EXTENSIONS = (".png", ".png", ".jpg", "")
# ASCII, Latin, the Basic Multilingual Plane, and all of Unicode.
_CODE_POINTS = (range(1, 0x80), range(1, 0x80), range(0x80, 0x250), range(0x10000), range(0x110000))


def stem(name: str) -> str:
    return name.removesuffix(".png")


def is_name(name: str, platform: str = sys.platform) -> bool:
    """Whether the platform's file system allows this as one name, and a case file may."""
    return "/" not in name and ".." not in name.split("\\") and not name_objection(name, platform)


@cache
def _listed(platform: str) -> list[str]:
    return [name for name in LISTED_NAMES if is_name(name, platform)]


def _composed(choose: Choose, text: Callable[[], str], platform: str) -> str:
    """Choose free text, a listed name, or one of the two joined to a listed name."""
    shape = choose(("text", "listed", "listed", "text and listed", "two listed"))
    if shape == "text":
        return text() + choose(_EXTENSIONS)
    listed = _listed(platform)
    if shape == "listed":
        return choose(listed)
    return (text() if shape == "text and listed" else stem(choose(listed))) + choose(listed)


def choose_name(choose: Choose, *, as_folder: bool = False) -> str:
    """Choose a name as `file_names` draws one.

    Its text is chosen letter by letter: `st.text` mixes in strings from the source of whatever is
    imported, so that a seed would not repeat its search.
    """

    def text() -> str:
        return "".join(chr(choose(choose(_CODE_POINTS))) for _ in range(choose(range(1, 7))))

    name = _composed(choose, text, sys.platform)
    name = stem(name) if as_folder else name
    return name if is_name(name) else "plain"


def file_names(*, platform: str = sys.platform) -> st.SearchStrategy[str]:
    """Draw any name that the platform's file system allows, and often an awkward one."""
    letters = st.characters(codec="utf-8").filter(
        lambda character: is_name(f"a{character}b", platform)
    )

    @st.composite
    def names(draw: st.DrawFn) -> str:
        return _composed(
            by_hypothesis(draw), lambda: draw(st.text(letters, min_size=1, max_size=20)), platform
        )

    return names().filter(lambda name: is_name(name, platform))
