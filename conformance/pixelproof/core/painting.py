"""Seeded test pictures: fine noise over a coarse pattern, and never pure black."""

import io

import numpy as np
from PIL import Image


def paint(seed: int, size: tuple[int, int], mode: str) -> Image.Image:
    """The pattern survives resizing and shows a flip; the noise shows any resampling."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(40, 216, (4, 4, 3), dtype=np.uint8))
    pattern = np.asarray(coarse.resize(size, Image.Resampling.BILINEAR))
    image = Image.fromarray(pattern - 24 + random.integers(0, 49, pattern.shape, dtype=np.uint8))
    if mode == "I;16":
        return Image.fromarray(np.asarray(image.convert("L"), dtype=np.uint16) * 256 + 77)
    if mode == "P":
        return image.quantize(64, Image.Quantize.FASTOCTREE)
    image = image.convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.fromarray(random.integers(48, 160, size[::-1], dtype=np.uint8)))
    return image


def encode(seed: int, size: tuple[int, int], mode: str, format: str, orientation: int) -> bytes:
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = io.BytesIO()
    tag = exif.tobytes() if orientation != 1 else b""
    paint(seed, size, mode).save(file, format, exif=tag, compress_level=0, quality=90, method=0)
    return file.getvalue()


def spoil(content: bytes, damage: str) -> bytes:
    return {"empty": b"", "truncated": content[: len(content) // 2]}.get(damage, content)
