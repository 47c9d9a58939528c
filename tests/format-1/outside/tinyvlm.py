"""A small framework with one defect: it does not decode file URIs."""

import json
from pathlib import Path

from PIL import Image

__version__ = "2.0"


def load(source, base=Path()):
    if source.startswith("file:"):
        source = source.removeprefix("file://localhost").removeprefix("file://")
        source = source[1:] if source[2:3] == ":" else source
    with Image.open(base / source) as image:
        return image.convert("RGB")


def load_patches(part):
    image = load(part["image"])
    width = part.get("resized_width", image.width)
    height = part.get("resized_height", image.height)
    return image.resize((-(-width // 28) * 28, -(-height // 28) * 28), Image.Resampling.BICUBIC)


def read_rows(file):
    with Path(file).open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines][::-1]


def collate(rows):
    if any(len(row["images"]) > 1 for row in rows):
        raise ValueError("one image at most")
    return [{**row, "images": list(map(load, row["images"]))} for row in rows]
