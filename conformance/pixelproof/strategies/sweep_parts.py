"""The plain images, clips, forms and rows that sweeps are built from."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pixelproof.api.scenario import (
    PLAIN,
    Clip,
    Picture,
    Row,
    Scenario,
)
from pixelproof.api.surface import Surface
from pixelproof.api.video import Video
from pixelproof.strategies.random_clips import (
    frame_sizes,
)
from pixelproof.strategies.random_scenarios import families_for, forms_for

Item = Picture | Clip


def row_of(text: str, *items: Item) -> Row:
    images = tuple(item for item in items if isinstance(item, Picture))
    return Row(images, text, clips=tuple(item for item in items if isinstance(item, Clip)))


def one_each(items: Iterable[Item], **fields: Any) -> Scenario:
    return Scenario(tuple(row_of(f"Row {at}.", item) for at, item in enumerate(items)), **fields)


def in_every_form(surface: Surface) -> bool:
    """Whether every way of storing a row is tried here, and not on the surface's loader."""
    return "forms" not in surface.without_sweeps


def plain_clips(surface: Surface, most: int | None = 2) -> list[Clip]:
    """List a plain clip for each storage. The first two are a list or an array, and a file."""
    storages: Sequence[Any] = surface.video.storages if surface.video else ()
    swept = storages if in_every_form(surface) else storages[:2]
    return [Clip(storage) for storage in swept[:most]]


def plain_items(surface: Surface, most_clips: int | None = 2) -> list[Item]:
    """List a plain image and plain clips, as far as the surface takes them."""
    images = [Picture()] if surface.takes_images else []
    return [*images, *plain_clips(surface, most_clips)]


def plain_forms(surface: Surface, clip: Clip | None = None) -> list[str]:
    """List the plainest form of each family that the surface takes."""
    if not (clip or surface.takes_images):
        return []
    families = families_for(surface, clip)
    return [form for form in forms_for(surface, surface.containers[0], clip) if form in families]


def plainest_but(surface: Surface, families: Collection[str]) -> str:
    return next((form for form in plain_forms(surface) if form not in families), PLAIN)


def two_clips(video: Video) -> list[Clip]:
    return [Clip(frames=4), Clip(frames=6, rate=0.5, size=frame_sizes(video)[1])]
