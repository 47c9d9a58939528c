"""The clock: a trainer that polls every few seconds polls four times a second."""

import time

_LONGEST_SLEEP = 0.25
_sleep = time.sleep


def install() -> None:
    time.sleep = lambda seconds: _sleep(min(float(seconds), _LONGEST_SLEEP))
