"""The errors that users see."""

from collections.abc import Collection

# Starts the message of each error that a stand-in raises for what it cannot do. A framework may
# wrap the error or only log it, so these words are what is looked for.
OUR_LIMIT = "pixelproof's stand-in lacks this: "
# These start the errors for an override that we cannot honour, and for one that a trainer lacks.
CANNOT_RUN = "pixelproof cannot run the setting "
NO_SUCH_SETTING = "this trainer has no setting "


class StandInError(Exception):
    """The real thing may do this, and our stand-in does not. That is exit code 2."""


def lacks(what: str) -> StandInError:
    return StandInError(OUR_LIMIT + what)


class UsageError(Exception):
    """Bad input or a broken set-up. The message gives the cause and the way out; exit code 2."""


class MalformedTensors(Exception):
    """A framework gave tensors that no model could take. This is a finding."""


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    """Raise a ValueError that lists the choices, unless `value` is one of them."""
    if value not in choices:
        raise ValueError(f"{what} is {value!r}; choose from {', '.join(filter(None, choices))}")
