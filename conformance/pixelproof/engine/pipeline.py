"""Keep a pool busy, its threads out of each other's way, and its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeVar

T = TypeVar("T")
_GLANCE = 0.2  # seconds: on Windows, Ctrl-C cannot end an endless wait
_DESK = ThreadPoolExecutor(1)


def in_turn(work: Callable[..., T], *arguments: Any) -> T:
    """Do heavy work on the one thread that does all of it.

    Two that stage or judge at once hand the GIL back and forth at every file and image, and the
    allocator keeps for each thread as much as it has ever held.
    """
    future = _DESK.submit(work, *arguments)
    try:
        return _result(future)
    finally:
        if not future.cancel():
            wait([future])  # after Ctrl-C, it must not stage into a folder that was cleared


@contextmanager
def holding(lock: RLock) -> Iterator[None]:
    while not lock.acquire(timeout=_GLANCE):
        pass
    try:
        yield
    finally:
        lock.release()


def in_order(futures: Iterable[tuple[Future[T], int]], ahead: int) -> Iterator[T]:
    """Each future comes with a weight. No more is drawn while over `ahead` is pending."""
    pending: deque[tuple[Future[T], int]] = deque()
    for each in futures:
        pending.append(each)
        while sum(weight for _, weight in pending) > ahead:
            yield _result(pending.popleft()[0])
    while pending:
        yield _result(pending.popleft()[0])


def _result(future: Future[T]) -> T:
    while not future.done():
        wait([future], timeout=_GLANCE)
    return future.result()
