"""The clock: a trainer that polls every few seconds polls twenty times a second."""

import asyncio
import time
from importlib.util import find_spec
from typing import Any

LONGEST_SLEEP = 0.05
_LONGEST_POLL = 1000  # milliseconds; a longer wait is a time-out, and no turn of a loop
_sleep = time.sleep


def _hurry_zeromq() -> None:
    """A thread that polls a socket sees only between two polls that it is told to stop."""
    import zmq

    poll = zmq.Poller.poll

    def hurried(poller: Any, timeout: float | None = None) -> Any:
        if timeout and 0 < timeout <= _LONGEST_POLL:
            timeout = min(timeout, LONGEST_SLEEP * 1000)
        return poll(poller, timeout)

    zmq.Poller.poll = hurried


def hurry_asyncio() -> None:
    """Shorten the sleeps of coroutines too. Only asynchronous trainers poll in those."""
    sleep = asyncio.sleep

    async def hurried(delay: float, result: Any = None) -> Any:
        return await sleep(min(delay, 2 * LONGEST_SLEEP), result)

    asyncio.sleep = hurried


def install() -> None:
    time.sleep = lambda seconds: _sleep(min(float(seconds), LONGEST_SLEEP))
    if find_spec("zmq"):
        _hurry_zeromq()
