"""Does every row arrive, with its own pixels? These names are all that a target needs."""

from pixelproof.model.grid import Grid
from pixelproof.model.job import Call, Job, Ref, Returned, RowInput, column
from pixelproof.model.surface import Limit, Surface, Target
from pixelproof.worker.calls import attempt, each_image, framework
from pixelproof.worker.datafiles import write_data

__all__ = [
    "Call",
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
