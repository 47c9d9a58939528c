"""Audit a user's own dataset: other rows for the same surfaces, judge and catalogue."""

from pixelproof.audit.auditor import audit
from pixelproof.audit.data_files import find_files

__all__ = ["audit", "find_files"]
