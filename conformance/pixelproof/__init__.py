"""Does every row arrive, with its own pixels? These names are all that a target needs."""

from pixelproof.core.job import Job, Ref, Returned, RowInput, column
from pixelproof.core.surface import Grid, Limit, Surface, Target
from pixelproof.worker.calls import attempt, each_image, framework
from pixelproof.worker.datafiles import write_data

__all__ = [
    "Grid",
    "Job",
    "Limit",
    "Ref",
    "Returned",
    "RowInput",
    "Surface",
    "Target",
    "attempt",
    "column",
    "each_image",
    "framework",
    "strategies",  # noqa: F822 - a subpackage, imported on demand since Hypothesis is slow to load
    "write_data",
]
