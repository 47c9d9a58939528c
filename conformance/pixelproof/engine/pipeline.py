"""Keep a pool busy, and take its results in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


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
