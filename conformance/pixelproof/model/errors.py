"""The errors that users see."""

from collections.abc import Collection


class UsageError(Exception):
    """Bad input or a broken set-up. The message gives the cause and the way out; exit code 2."""


class MalformedTensors(Exception):
    """A framework gave tensors that no model could take. This is a finding."""


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    """Raise a ValueError that lists the choices, unless `value` is one of them."""
    if value not in choices:
        raise ValueError(f"{what} is {value!r}; choose from {', '.join(filter(None, choices))}")
