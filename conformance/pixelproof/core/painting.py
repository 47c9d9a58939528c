"""Seeded test pictures: fine noise over a coarse pattern, and never pure black."""

import io
import random
import struct
import zlib

from PIL import Image

_PNG_COLOUR_TYPES = {"L": 0, "RGB": 2, "LA": 4, "RGBA": 6}


def paint(seed: int, size: tuple[int, int], mode: str) -> Image.Image:
    """The pattern survives resizing and shows a flip; the noise shows any resampling."""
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
    if format == "PNG" and orientation == 1 and mode in _PNG_COLOUR_TYPES:
        return _unfiltered_png(image)
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    tag = exif.tobytes() if orientation != 1 else b""
    image.save(file, format, exif=tag, compress_level=0, quality=90, method=0)
    return file.getvalue()


def _unfiltered_png(image: Image.Image) -> bytes:
    """Pillow tries filters on each line even when it does not compress: most of staging's time."""
    levels, width = image.tobytes(), image.width * len(image.mode)
    lines = b"".join(b"\0" + levels[at : at + width] for at in range(0, len(levels), width))
    header = struct.pack(">2I5B", *image.size, 8, _PNG_COLOUR_TYPES[image.mode], 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(lines, 0), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def spoil(content: bytes, damage: str) -> bytes:
    return {"empty": b"", "truncated": content[: len(content) // 2]}.get(damage, content)
