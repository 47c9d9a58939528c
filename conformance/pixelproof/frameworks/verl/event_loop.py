"""Run VERL's coroutines from ordinary code."""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the one loop, which VERL's workers may keep between calls.

    It is not the default loop of Windows. Each time that one stops, it cancels its read of the
    socket by which threads wake it. Under Wine the cancelled read can still take the next signal,
    and the loop then sleeps for ever beside a finished result.
    """
    return asyncio.SelectorEventLoop()


def run_async(awaitable: Awaitable[T]) -> T:
    """Run it to its end. If it raises, no task or thread of it goes on into a later call."""
    loop = _event_loop()
    with ThreadPoolExecutor() as threads:
        loop.set_default_executor(threads)
        try:
            return loop.run_until_complete(awaitable)
        finally:
            if left := asyncio.all_tasks(loop):
                for task in left:
                    task.cancel()
                loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
