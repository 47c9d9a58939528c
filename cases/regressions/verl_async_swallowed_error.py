"""The fully asynchronous rollouter ends as if all were well when a row cannot be read.

Versions: verl 0.9.1
Expected: `fit` raises the loader's error, so that the job fails.
Actual:   AssertionError: fit returned, though the loader had raised
"""

import asyncio
from unittest import mock

from verl.experimental.fully_async_policy.fully_async_rollouter import FullyAsyncRollouter


def unreadable_rows():
    raise OSError("cannot identify image file")


async def fit_raises():
    rollouter = object.__new__(FullyAsyncRollouter.__ray_actor_class__)
    rollouter.message_queue_client = rollouter.async_rollout_manager = mock.AsyncMock()
    rollouter.lock, rollouter._resume_event = asyncio.Lock(), asyncio.Event()
    rollouter.max_concurrent_samples = 1
    rollouter._create_continuous_iterator = unreadable_rows
    rollouter._processor_worker = asyncio.Event().wait  # no row ever comes
    rollouter._async_monitor_loop = mock.AsyncMock()
    try:
        await rollouter.fit()
    except OSError:
        return True
    return False


def test_an_unreadable_row_fails_the_job():
    assert asyncio.run(fit_raises()), "fit returned, though the loader had raised"


if __name__ == "__main__":
    test_an_unreadable_row_fails_the_job()
