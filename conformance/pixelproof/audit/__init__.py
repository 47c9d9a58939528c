"""Audit a user's own dataset: other rows for the same surfaces, judge and catalogue."""

from pixelproof.audit.files import find_files
from pixelproof.audit.running import audit

__all__ = ["audit", "find_files"]
