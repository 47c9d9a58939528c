"""Overrides: settings of a job in the framework's own words, such as `trainer.use_v1=False`."""

import re
from collections.abc import Iterable

_OVERRIDE = re.compile(r"(?:\+\+?|~)?([\w.@/-]+)=(.*)", re.DOTALL)


def split_override(override: str) -> tuple[str, str]:
    """Return the key and the value. Hydra's `+`, `++` and `~` are no part of the key."""
    found = _OVERRIDE.fullmatch(override)
    if not found:
        raise ValueError(f"{override!r} is no setting; write it as key=value")
    return found[1], found[2]


def values_of(overrides: Iterable[str]) -> dict[str, str]:
    """Return the value of each key. Of two overrides of one key, the later counts."""
    return dict(map(split_override, overrides))


def followed_by(overrides: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    """Join two lists of overrides, and keep only the last one of each key."""
    return tuple({split_override(word)[0]: word for word in (*overrides, *later)}.values())


def override_traits(overrides: Iterable[str]) -> set[str]:
    """Name each override by the last part of its key, as in `set:use_v1=false`."""
    pairs = values_of(overrides).items()
    words = (f"set:{key.rpartition('.')[2]}={value.lower()}" for key, value in pairs)
    return {re.sub(r"[\s|]", "_", word) for word in words}
