"""Hypothesis strategies for awkward names, images, rows and batch operations."""

from pixelproof.strategies.images import image_sizes, pictures
from pixelproof.strategies.names import file_names
from pixelproof.strategies.rows import batch_operations, rows
from pixelproof.strategies.scenario import scenarios

__all__ = ["batch_operations", "file_names", "image_sizes", "pictures", "rows", "scenarios"]
