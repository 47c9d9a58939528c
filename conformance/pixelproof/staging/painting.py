"""Seeded test images, with the kinds of content that datasets contain."""

import random

from PIL import Image, ImageDraw

from pixelproof.api.scenario import Size

WORDS = ("Total", "x = 42", "File", "Edit", "3.14", "Cancel", "angle ABC", "def main():")


def paint(seed: int, size: Size, mode: str, content: str = "noise") -> Image.Image:
    dice = random.Random(seed)
    image = PAINTERS[content](dice, size)
    if mode.endswith("A") and content == "ink":  # black all over, and opaque only in its lines
        alpha = image.convert("L").point(lambda level: 255 - level)
        return Image.merge(mode, [Image.new("L", size)] * (len(mode) - 1) + [alpha])
    if mode in ("I;16", "I"):
        return image.convert("I").point(lambda level: level * 256 + 77).convert(mode)
    if mode == "P":
        return image.quantize(64, Image.Quantize.FASTOCTREE)
    image = image.convert(mode)
    if mode.endswith("A"):
        levels = Image.frombytes("L", size, dice.randbytes(size[0] * size[1]))
        image.putalpha(levels.point(lambda level: 48 + level // 2))
    return image


def noise(dice: random.Random, size: Size) -> Image.Image:
    """Paint a pattern that survives resizing, under noise that shows any resampling."""
    coarse = Image.frombytes("RGB", (4, 4), bytes(level | 16 for level in dice.randbytes(48)))
    fine = Image.frombytes("RGB", size, dice.randbytes(3 * size[0] * size[1]))
    return Image.blend(coarse.resize(size, Image.Resampling.BILINEAR), fine, 0.2)


def drawing(dice: random.Random, size: Size) -> Image.Image:
    """Draw a figure in thin black lines on white."""
    image = Image.new("RGB", size, "white")
    corners = [(dice.randrange(size[0]), dice.randrange(size[1])) for _ in range(4)]
    ImageDraw.Draw(image).polygon(corners, outline="black")
    return image


def text(dice: random.Random, size: Size) -> Image.Image:
    """Write words all over a white page, as on a screenshot."""
    image = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(image)
    for top in range(0, size[1], max(12, size[1] // 40)):
        for left in range(0, size[0], max(64, size[0] // 12)):
            pen.text((left, top), f"{dice.randrange(1000)} {dice.choice(WORDS)}", fill="black")
    return image


def chart(dice: random.Random, size: Size) -> Image.Image:
    """Draw a bar chart. Two of them differ only in the heights of their bars."""
    image, (width, height) = Image.new("RGB", size, "white"), size
    pen = ImageDraw.Draw(image)
    for bar in range(5):
        left = width * (1 + 2 * bar) // 11
        pen.rectangle((left, dice.randrange(height), left + width // 11, height), fill="steelblue")
    pen.line([(0, 0), (0, height - 1), (width, height - 1)], fill="black")
    return image


def flat(dice: random.Random, size: Size) -> Image.Image:
    return Image.new("RGB", size, tuple(level | 16 for level in dice.randbytes(3)))


def dark(dice: random.Random, size: Size) -> Image.Image:
    return noise(dice, size).point(lambda level: level // 16)


def bars(dice: random.Random, size: Size) -> Image.Image:
    """Paint a frame of a film, whose black bars are its own and no padding."""
    image, (width, height) = noise(dice, size), size
    for box in ((0, 0, width, height // 6), (0, height - height // 6, width, height)):
        image.paste("black", box)
    return image


PAINTERS = {
    "noise": noise,
    "drawing": drawing,
    "text": text,
    "chart": chart,
    "flat": flat,
    "dark": dark,
    "bars": bars,
    "ink": drawing,
}
