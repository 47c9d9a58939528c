"""Give each picture of a scenario content of its own."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple
from zlib import crc32

from pixelproof.judge.truth import Readings, read
from pixelproof.model.scenario import Format, Mode, Picture, Scenario, Size
from pixelproof.staging.painting import encode

_LARGEST_CACHED = 20_000  # pixels


class ImageSpec(NamedTuple):
    """All that decides the bytes of an image file: the arguments of `encode`."""

    seed: int
    size: Size
    mode: Mode = "RGB"
    format: Format = "PNG"
    orientation: int = 1


@dataclass(frozen=True)
class EncodedImage:
    content: bytes

    @cached_property
    def readings(self) -> Readings:
        return read(self.content)


def image_specs(scenario: Scenario) -> list[list[ImageSpec]]:
    """Return a spec for each picture of each row, no two alike.

    A seed counts only the earlier pictures of the same size and type, so that specs recur from
    one scenario to the next and are found in the cache.
    """
    earlier = Counter[object]()

    def spec(picture: Picture) -> ImageSpec:
        looks = picture.size, picture.mode, picture.format, picture.orientation
        earlier[looks] += 1
        return ImageSpec(crc32(repr((looks, earlier[looks])).encode()), *looks)

    return [list(map(spec, row.images)) for row in scenario.rows]


def encoded(spec: ImageSpec) -> EncodedImage:
    """Return the image file, from the cache if it is a small one."""
    return _cached(spec) if prod(spec.size) <= _LARGEST_CACHED else EncodedImage(encode(*spec))


@lru_cache(maxsize=2000)
def _cached(spec: ImageSpec) -> EncodedImage:
    return EncodedImage(encode(*spec))
