"""The sweep of a model's requests. It is short, since a model enlarges every image."""

from collections.abc import Iterator

from msgspec.structs import replace

from pixelproof.api.scenario import Clip, Picture, Row, Scenario
from pixelproof.api.surface import Surface

# Code that groups rows by size has to put these back in order. The last is above most bounds.
_SIZES = (96, 64), (50, 120), (96, 64), (33, 31), (640, 480)


def model_requests(surface: Surface) -> Iterator[Scenario]:
    """Mixed sizes, rows that share their prompt, and shards with and without images."""
    texts = "Edit it.", "Edit it.", "描述。", "A longer prompt.", "Edit it."
    takes_one_size = any("mixed-sizes" in limit.when for limit in surface.limits)
    if takes_one_size:  # a scorer, which is quick; as text, 10 sorts before 2
        row = Row(clips=(Clip(),)) if surface.video else Row((Picture(),))
        yield Scenario(tuple(replace(row, text=f"Number {n}.") for n in range(12)))
    if surface.takes_images:
        sizes = _SIZES[:1] * len(texts) if takes_one_size else _SIZES
        rows = tuple(Row((Picture(size=s),), t) for s, t in zip(sizes, texts, strict=True))
        yield Scenario(rows)
    if surface.video:
        clips = (Clip(size=_SIZES[0], frames=frames, rate=4) for frames in (5, 12, 2, 3))
        yield Scenario(tuple(Row((), t, clips=(c,)) for c, t in zip(clips, texts, strict=False)))
    if surface.operations:
        bare, one, two = Row((), "No image."), rows[0], rows[1]
        for order in ((bare, bare, one, two), (one, two, bare, bare), (one, bare, bare, two)):
            yield Scenario(order, shards=2)
