"""Audit a user's own dataset: a second source of rows for the same judge and renderers."""

from pixelproof.audit.running import audit, find_files

__all__ = ["audit", "find_files"]
