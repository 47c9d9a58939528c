"""Hypothesis strategies for awkward names, images, rows and batch operations."""

from pixelproof.strategies.names import file_names
from pixelproof.strategies.random_images import image_sizes, pictures
from pixelproof.strategies.random_rows import batch_operations, rows
from pixelproof.strategies.random_scenarios import scenarios

__all__ = ["batch_operations", "file_names", "image_sizes", "pictures", "rows", "scenarios"]
