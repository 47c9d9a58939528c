"""The base of a Result's parts."""

from msgspec import Struct


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """Every field is written out, for the programs that read a Result."""
