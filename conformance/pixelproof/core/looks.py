"""Give each picture a look of its own, and paint each look as seldom as memory allows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from zlib import crc32

from pixelproof.core.painting import encode
from pixelproof.core.scenario import Picture, Scenario
from pixelproof.core.surface import Size
from pixelproof.core.truth import Readings, read

Look = tuple[int, Size, str, str, int]  # the arguments of `encode`
_KEPT_PIXELS = 700_000  # of one size: two photos, or 223 pictures of 56x56


@dataclass(frozen=True)
class Rendered:
    content: bytes

    @cached_property
    def readings(self) -> Readings:
        return read(self.content)


def looks_of(scenario: Scenario) -> list[list[Look]]:
    """A look for each picture of each row, no two alike.

    The seed counts only the earlier pictures of the same kind, so the same looks keep coming
    back from one scenario to the next, and few have to be painted.
    """
    earlier = Counter[object]()

    def look(picture: Picture) -> Look:
        kind = picture.size, picture.mode, picture.format, picture.orientation
        earlier[kind] += 1
        return crc32(repr((kind, earlier[kind])).encode()), *kind

    return [list(map(look, row.images)) for row in scenario.rows]


@lru_cache(maxsize=64)
def _album(size: Size) -> dict[Look, Rendered]:
    """One for each size, so that the one-off sizes do not push the usual ones out."""
    return {}


def rendered(look: Look) -> Rendered:
    """A full album stays as it is: a crowd would push each look out just before its next use."""
    album = _album(look[1])
    found = album.get(look) or Rendered(encode(*look))
    if len(album) < _KEPT_PIXELS // prod(look[1]):
        album[look] = found
    return found
