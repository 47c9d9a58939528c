"""A small, correct framework: a loader, a dataset and a batch that meet every law."""

import base64
import io
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import urlopen

from PIL import Image

__version__ = "1.0"
STEP = 28


def uri_to_path(uri: str) -> str:
    """Split first, then decode, and only once."""
    parts = urlsplit(uri)
    if parts.netloc not in ("", "localhost"):
        raise ValueError(f"{uri} names another host")
    path = os.fsdecode(unquote_to_bytes(parts.path))
    return path[1:] if os.name == "nt" and re.match("/[A-Za-z]:", path) else path


def read_bytes(source: str | bytes, base: Path) -> bytes:
    if isinstance(source, bytes):
        return source
    if re.match("data:image/[a-z0-9]+;base64,", source):
        return base64.b64decode(source.partition(",")[2])
    if source.startswith(("http://", "https://")):
        with urlopen(source, timeout=30) as response:
            return response.read()
    path = uri_to_path(source) if source.lower().startswith("file:/") else source
    return (base / path).read_bytes()


def load(source: str | bytes | Image.Image, base: Path = Path()) -> Image.Image:
    image = (
        source
        if isinstance(source, Image.Image)
        else Image.open(io.BytesIO(read_bytes(source, base)))
    )
    return image.convert("RGB")


def load_for_patches(source: str | bytes | Image.Image) -> Image.Image:
    """Sides are rounded up to whole patches."""
    image = load(source)
    size = (-(-image.width // STEP) * STEP, -(-image.height // STEP) * STEP)
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)


@dataclass(frozen=True)
class Sample:
    id: int
    text: str
    images: list[Image.Image]


def sample_of(record: dict[str, Any], base: Path = Path()) -> Sample:
    images = [load(source, base) for source in record.get("images") or []]
    return Sample(record["id"], record["text"], images)


def read_manifests(files: list[str]) -> list[Sample]:
    """JSONL files, whose relative paths start at their own folder."""
    samples = []
    for file in map(Path, files):
        with file.open(encoding="utf-8-sig") as lines:
            records = [json.loads(line) for line in lines if line.strip()]
        samples += [sample_of(record, file.parent) for record in records]
    return samples


@dataclass(frozen=True)
class Batch:
    """Columns of equal length. Images keep their own sizes."""

    ids: list[int]
    texts: list[str]
    images: list[list[Image.Image]]

    @classmethod
    def collate(cls, samples: list[Sample]) -> "Batch":
        images = [sample.images for sample in samples]
        return cls([sample.id for sample in samples], [sample.text for sample in samples], images)

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(self.ids + other.ids, self.texts + other.texts, self.images + other.images)

    def select(self, indices: list[int]) -> "Batch":
        ids, texts = [self.ids[at] for at in indices], [self.texts[at] for at in indices]
        return Batch(ids, texts, [self.images[at] for at in indices])

    def slice(self, start: int, stop: int) -> "Batch":
        return Batch(self.ids[start:stop], self.texts[start:stop], self.images[start:stop])

    def split(self, size: int) -> list["Batch"]:
        return [self.slice(start, start + size) for start in range(0, len(self.ids), size)]

    def mask(self, kept: list[bool]) -> "Batch":
        return self.select([at for at, is_kept in enumerate(kept) if is_kept])

    def repeat(self, times: int) -> "Batch":
        return self.select([at for at in range(len(self.ids)) for _ in range(times)])
