"""The parts of a standalone script that no target provides. `slicing` copies them into it."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image


def store(name: str, content: bytes) -> Path:
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_bytes(content)
    return path


def check(returned: Any, order: list[int], ordered: bool, truth: dict[int, Any]) -> dict[int, Any]:
    """`truth` has each row's text and images; `step` is 0 unless it is resized to a grid."""
    kept = [row for row in returned if not row.dropped]
    for row in kept:
        if row.error:
            raise row.error
    ids = [(order + [-1] * at)[at] if row.id is None else row.id for at, row in enumerate(kept)]
    assert ids == order if ordered else sorted(ids) == sorted(order), f"rows {ids}, not {order}"
    for number, row in zip(ids, kept, strict=True):
        text, images = truth[number]
        assert row.text in (None, text), f"row {number}: the text {row.text!r}, not {text!r}"
        assert len(row.images) == len(images), f"row {number}: {len(row.images)} images"
        for image, (content, step) in zip(row.images, images, strict=True):
            if content:
                compare(image, Image.open(io.BytesIO(content)), step)
    return {number: row.images for number, row in zip(ids, kept, strict=True)}


def compare(one: Any, two: Any, step: int) -> None:
    got, want = (Image.fromarray(i) if isinstance(i, np.ndarray) else i for i in (one, two))
    got, want = got.convert("RGB"), want.convert("RGB")
    if step:
        assert got.width % step == got.height % step == 0, f"{got.size} is off the patch grid"
        want = want.resize(got.size, Image.Resampling.BICUBIC)
    assert got.size == want.size, f"the size is {got.size}, not {want.size}"
    gap = np.abs(np.asarray(got, dtype=int) - np.asarray(want)).mean()
    assert gap <= (2 if step else 0), f"other pixels, {gap:.2f} levels off on average"
