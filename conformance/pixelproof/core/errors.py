"""The one error that users see."""


class UsageError(Exception):
    """Bad input or a broken set-up. The message gives the cause and the way out; exit code 2."""
