"""The event loop on which VERL's rollouts run."""

import asyncio
import threading

import pytest

from pixelproof.frameworks.verl.event_loop import run_async


def test_nothing_of_a_failed_call_goes_on():
    cancelled, threads, went_on = threading.Event(), [], []

    def decode():
        threads.append(threading.current_thread())
        cancelled.wait()

    async def rollout():
        try:
            await asyncio.to_thread(decode)
            went_on.append(True)
        finally:
            cancelled.set()

    async def fail():
        while not threads:
            await asyncio.sleep(0)
        raise OSError("no such image")

    async def batch():
        await asyncio.gather(rollout(), fail())

    with pytest.raises(OSError, match="no such image"):
        run_async(batch())
    assert (cancelled.is_set(), threads[0].is_alive()) == (True, False)
    assert (run_async(asyncio.to_thread(str, 1)), went_on) == ("1", [])


def test_the_loop_is_one_that_loses_no_signal_when_it_is_stopped():
    async def running():
        return asyncio.get_running_loop()

    assert isinstance(run_async(running()), asyncio.SelectorEventLoop)
