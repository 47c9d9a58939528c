"""What an audit was asked to do, as plain data for its workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pixelproof.api.data_format import DataFormat, JobOptions
from pixelproof.api.surface import Limit, Surface, Target
from pixelproof.audit.chunks import Chunk, chunks
from pixelproof.audit.parquet import Wanted
from pixelproof.audit.readers import formats_of
from pixelproof.frameworks import load_target
from pixelproof.known.defects import Defect


@dataclass(frozen=True)
class Bounds:
    """What the audit may open."""

    allow_remote: bool = False
    max_pixels: int = 50_000_000
    max_row_bytes: int = 100_000_000


@dataclass(frozen=True)
class WorkerConfig:
    """One format of one target, under the user's settings."""

    target: str
    format_index: int
    options: JobOptions
    bounds: Bounds
    folder: Path  # the user's working directory
    scratch: Path
    defects: tuple[Defect, ...] = ()
    limits: tuple[Limit, ...] = ()

    @property
    def format(self) -> DataFormat:
        return formats_of(load_target(self.target))[self.format_index]

    @property
    def surface(self) -> Surface:
        return surface_of(load_target(self.target), self.format)

    def chunks(self, file: Path, wanted: Wanted) -> Iterator[Chunk]:
        return chunks(file, wanted, self.bounds.max_row_bytes)


def surface_of(target: Target, format: DataFormat) -> Surface:
    return next(surface for surface in target.surfaces if surface.name == format.surface)


def suffixes_of(target: Target, format: DataFormat) -> list[str]:
    return [
        f".{container}" for container in format.containers or surface_of(target, format).containers
    ]
