"""Give each image of a scenario content of its own."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple
from zlib import crc32

from pixelproof.api.scenario import Content, Extra, Format, Mode, Picture, Scenario, Size
from pixelproof.checks.truth import Readings, read
from pixelproof.staging.encoding import encode

_SMALL = 20_000  # pixels
_HUGE = 5_000_000


class ImageSpec(NamedTuple):
    """All that decides the bytes of an image file: the arguments of `encode`."""

    seed: int
    size: Size
    mode: Mode = "RGB"
    format: Format = "PNG"
    orientation: int = 1
    content: Content = "noise"
    extra: Extra = "none"
    painted_as: Size | None = None


@dataclass(frozen=True)
class EncodedImage:
    content: bytes

    @cached_property
    def readings(self) -> Readings:
        return read(self.content)


def image_specs(scenario: Scenario, edition: int = 0) -> list[list[ImageSpec]]:
    """Return a spec for each image of each row. Another `edition` has other content throughout.

    Only images with the same `same` are alike. Otherwise a seed counts the earlier images of
    the same size and type, so that specs recur between scenarios and are found in the cache.
    """
    earlier = Counter[ImageSpec]()

    def spec(picture: Picture) -> ImageSpec:
        unseeded = unseeded_spec(picture)
        if picture.same:
            # In RGB, an image and its transposed size contain the same bytes.
            shape = (min(picture.size), max(picture.size)) if picture.mode == "RGB" else None
            return unseeded._replace(seed=_seed("same", picture.same, edition), painted_as=shape)
        earlier[unseeded] += 1
        return unseeded._replace(seed=_seed(unseeded, earlier[unseeded], edition))

    return [list(map(spec, row.images)) for row in scenario.rows]


def unseeded_spec(picture: Picture) -> ImageSpec:
    return ImageSpec(
        seed=0,
        size=picture.size,
        mode=picture.mode,
        format=picture.format,
        orientation=picture.orientation,
        content=picture.content,
        extra=picture.extra,
    )


def _seed(*parts: object) -> int:
    return crc32(repr(parts).encode())


def encoded(spec: ImageSpec) -> EncodedImage:
    """Return the image file, from a cache if it is small, or one of the sweep's few huge ones."""
    area = prod(spec.size)
    return _small(spec) if area <= _SMALL else _huge(spec) if area >= _HUGE else _encoded(spec)


def _encoded(spec: ImageSpec) -> EncodedImage:
    return EncodedImage(encode(*spec))


_small = lru_cache(maxsize=2000)(_encoded)
_huge = lru_cache(maxsize=2)(_encoded)
