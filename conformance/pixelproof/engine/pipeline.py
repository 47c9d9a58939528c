"""Keep a pool busy, its threads out of each other's way, and its results in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from threading import Semaphore
from typing import TypeVar

T = TypeVar("T")
# Two threads that stage or judge at once hand the GIL back and forth at every file and image,
# which slows both. Not a Lock: releasing one would raise after an untimely Ctrl-C.
TURN = Semaphore()


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Let another thread work while this one waits."""
    TURN.release()
    try:
        yield
    finally:
        TURN.acquire()


def in_order(futures: Iterable[Future[T]], ahead: int) -> Iterator[T]:
    """Draws on `futures` only `ahead` of the results, so that memory stays flat."""
    pending: deque[Future[T]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield _result(pending.popleft())
    while pending:
        yield _result(pending.popleft())


def _result(future: Future[T]) -> T:
    while not future.done():
        wait([future], timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
    return future.result()
