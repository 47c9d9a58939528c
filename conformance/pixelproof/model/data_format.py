"""How a framework's users store their rows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFormat:
    surface: str  # the one that reads such files
