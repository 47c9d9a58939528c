"""The parts of a standalone script that no target provides. `slicing` copies them into it."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.judge.pixels import TOLERANCE, resized
from pixelproof.judge.tokens import check_tensors


def store(name: str, content: bytes) -> Path:
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_bytes(content)
    return path


def check(returned: Any, order: list[int], ordered: bool, truth: dict[int, Any]) -> dict[int, Any]:
    """Assert the rows and pixels laws. `truth` has each row's input, and its images' routes."""
    kept = list(returned)
    for row in kept:
        if row.error:
            raise row.error
    ids = [order[at] if row.id is None else row.id for at, row in enumerate(kept)]
    assert (ids if ordered else sorted(ids)) == (order if ordered else sorted(order)), f"rows {ids}"
    for number, row in zip(ids, kept, strict=True):
        given, images = truth[number]
        assert not row.dropped, f"row {number} is flagged for dropping"
        assert row.text in (None, given.text), f"row {number} has the text {row.text!r}"
        assert row.reward in (None, given.reward), f"row {number} has the reward {row.reward}"
        assert len(row.images) == len(images), f"row {number}: {len(row.images)} images"
        for image, (content, routes) in zip(row.images, images, strict=True):
            if content:
                compare(image, Image.open(io.BytesIO(content)), routes)
    return dict(zip(ids, kept, strict=True))


def check_tokens(rows: dict[int, Any], truth: dict[int, Any]) -> None:
    """Assert the tokens law, by the judge's own code."""
    for number, row in rows.items():
        for fault in check_tensors(row.tensors, truth[number][0].messages) if row.tensors else ():
            raise AssertionError(f"row {number}: expected {fault.expected}; got {fault.actual}")


def compare(one: Any, two: Any, routes: Any = ()) -> None:
    """Assert that `one` is `two`: bit for bit, or resized along one of the permitted routes."""
    got, want = (Image.fromarray(i) if isinstance(i, np.ndarray) else i for i in (one, two))
    got, want = got.convert("RGB"), want.convert("RGB")
    expected = [resized(want, route) for route in routes] or [want]
    sizes = sorted({each.size for each in expected})
    assert got.size in sizes, f"the size is {got.size}, not one of {sizes}"
    levels = np.asarray(got, dtype=int)
    gap = min(
        np.abs(levels - np.asarray(each)).mean() for each in expected if each.size == got.size
    )
    assert gap <= (TOLERANCE if routes else 0), f"other pixels, {gap:.2f} levels off on average"
