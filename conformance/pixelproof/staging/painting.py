"""Seeded test pictures: fine noise over a coarse pattern, and never pure black."""

import io
import random

from PIL import Image


def paint(seed: int, size: tuple[int, int], mode: str) -> Image.Image:
    """Paint a picture whose pattern survives resizing, and whose noise shows any resampling."""
    dice, area = random.Random(seed), size[0] * size[1]
    coarse = Image.frombytes("RGB", (4, 4), bytes(level | 16 for level in dice.randbytes(48)))
    noise = Image.frombytes("RGB", size, dice.randbytes(3 * area))
    image = Image.blend(coarse.resize(size, Image.Resampling.BILINEAR), noise, 0.2)
    if mode == "I;16":
        return image.convert("I").point(lambda level: level * 256 + 77).convert(mode)
    if mode == "P":
        return image.quantize(64, Image.Quantize.FASTOCTREE)
    image = image.convert(mode)
    if mode.endswith("A"):
        image.putalpha(noise.getchannel(0).point(lambda level: 48 + level // 2))
    return image


def encode(seed: int, size: tuple[int, int], mode: str, format: str, orientation: int) -> bytes:
    image = paint(seed, size, mode)
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    tag = exif.tobytes() if orientation != 1 else b""
    image.save(file, format, exif=tag, compress_level=0, quality=90, method=0)
    return file.getvalue()


def spoil(content: bytes, damage: str) -> bytes:
    return {"empty": b"", "truncated": content[: len(content) // 2]}.get(damage, content)
