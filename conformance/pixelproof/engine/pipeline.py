"""Keep a pool busy, its threads out of each other's way, and its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
_DESK = ThreadPoolExecutor(1)


def in_turn(work: Callable[..., T], *arguments: Any) -> T:
    """Stage or judge on the one thread that does so.

    Two at once would hand the GIL back and forth at every file and image, and the
    allocator keeps for each thread as much as it has ever held.
    """
    future = _DESK.submit(work, *arguments)
    try:
        return result_of(future)
    finally:
        if not future.cancel():
            wait([future])  # after Ctrl-C, it must not stage into a folder that was cleared


def in_order(futures: Iterable[tuple[Future[T], int]], ahead: int) -> Iterator[T]:
    """Each future comes with a weight. No more is drawn while over `ahead` is pending."""
    pending: deque[tuple[Future[T], int]] = deque()
    for each in futures:
        pending.append(each)
        while sum(weight for _, weight in pending) > ahead:
            yield result_of(pending.popleft()[0])
    while pending:
        yield result_of(pending.popleft()[0])


def result_of(future: Future[T]) -> T:
    while not future.done():
        wait([future], timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
    return future.result()
