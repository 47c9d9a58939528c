"""Actors on threads, in place of processes. Arguments and results are pickled, as Ray does.

Each actor has its own environment variables. Module globals are shared among all of them.
"""

import asyncio
import inspect
import os
import pickle
import sys
import threading
from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Mapping, MutableMapping, Sequence
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from ray import cloudpickle

CURRENT: ContextVar["Actor | None"] = ContextVar("actor", default=None)
_SENT: dict[int, Any] = {}  # what has been pickled by reference
_TURN = threading.Lock()  # ranks take turns, since loading a model changes globals of torch
_this_thread = threading.local()


class Environment(ChainMap[str, str]):
    """Stands for `os.environ`: the current actor's variables, over those of the process."""

    def __init__(self, shared: MutableMapping[str, str]) -> None:
        self._shared = shared

    @property
    def maps(self) -> list[MutableMapping[str, str]]:  # type: ignore[override]
        actor = CURRENT.get()
        return [actor.variables, self._shared] if actor else [self._shared]

    def copy(self) -> dict[str, str]:  # type: ignore[override]
        return dict(self)


@contextmanager
def _taking_a_turn() -> Iterator[None]:
    with _TURN:
        _this_thread.has_turn = True
        try:
            yield
        finally:
            _this_thread.has_turn = False


@contextmanager
def waiting() -> Iterator[None]:
    """Put this around a call that blocks, so that the other ranks can run."""
    has_turn = getattr(_this_thread, "has_turn", False)
    if has_turn:
        _TURN.release()
    try:
        yield
    finally:
        if has_turn:
            _TURN.acquire()


class ByReference:
    """Base of the objects that a pickle only refers to."""

    def __reduce__(self) -> tuple[Any, ...]:
        _SENT[id(self)] = self
        return _received, (id(self),)


def _received(key: int) -> Any:
    return _SENT[key]


class Result(ByReference):
    """What a call will return. Each reader gets a copy of its own."""

    def __init__(self, pickled: "futures.Future[bytes]") -> None:
        self.pickled = pickled

    def __await__(self) -> Generator[Any, None, Any]:
        return pickle.loads((yield from asyncio.wrap_future(self.pickled).__await__()))


def put(value: Any) -> Result:
    done: futures.Future[bytes] = futures.Future()
    done.set_result(cloudpickle.dumps(value))
    return Result(done)


def get(results: Result | Sequence[Result], *, timeout: float | None = None) -> Any:
    """Wait for one result or several. An error does not wait for the ranks that it leaves stuck."""
    if isinstance(results, Result):
        return get([results], timeout=timeout)[0]
    pending = [each.pickled for each in results]
    with waiting():
        done, _ = futures.wait(pending, timeout, futures.FIRST_EXCEPTION)
    for each in filter(done.__contains__, pending):
        each.result()
    return [pickle.loads(each.result(timeout=0)) for each in pending]


def call(function: Callable[..., Any], pickled: bytes) -> Any:
    """Call a function with pickled arguments. A Result among them stands for its value."""

    def value(argument: Any) -> Any:
        return get(argument) if isinstance(argument, Result) else argument

    args, kwargs = pickle.loads(pickled)
    return function(*map(value, args), **{name: value(each) for name, each in kwargs.items()})


class Actor:
    """An instance of a class, on a thread of its own."""

    def __init__(
        self, cls: type, arguments: bytes, variables: Mapping[str, str], threads: int = 1
    ) -> None:
        self.cls, self.variables = cls, dict(variables)
        self.local: dict[str, Any] = {}  # for stand-ins that keep something for each process
        self._is_rank = "RANK" in variables
        self._loop = None
        self._pool = futures.ThreadPoolExecutor(threads)
        if inspect.getmembers(cls, inspect.iscoroutinefunction):
            self._loop = asyncio.new_event_loop()
            self._pool.submit(self._loop.run_forever)
        # A class that was made in a function may hold a configuration, which each actor changes.
        self._pickled_class = _pickled(cls) if "<locals>" in cls.__qualname__ else None
        self._instance: futures.Future[Any] = futures.Future()
        self._submit(lambda: self._start(arguments))

    def send(self, method: str, arguments: bytes) -> Result:
        def run() -> Any:
            with waiting():
                instance = self._instance.result()  # raises what the constructor raised
            return call(getattr(instance, method), arguments)

        return self._submit(run)

    def _start(self, arguments: bytes) -> None:
        try:
            cls = pickle.loads(self._pickled_class) if self._pickled_class else self.cls
            self._instance.set_result(call(cls, arguments))
        except Exception as error:
            self._instance.set_exception(error)

    def _submit(self, work: Callable[[], Any]) -> Result:
        async def on_loop() -> bytes:
            value = self._run(work)
            return cloudpickle.dumps(await value if inspect.iscoroutine(value) else value)

        if self._loop:
            return Result(asyncio.run_coroutine_threadsafe(on_loop(), self._loop))
        return Result(self._pool.submit(lambda: cloudpickle.dumps(self._run(work))))

    def _run(self, work: Callable[[], Any]) -> Any:
        CURRENT.set(self)
        if not self._is_rank:
            return work()
        with _taking_a_turn():
            return work()


@cache
def _pickled(cls: type) -> bytes:
    return cloudpickle.dumps(cls)


def install() -> None:
    os.environ = Environment(os.environ)  # type: ignore[assignment]  # noqa: B003
    if sys.platform == "win32":  # ZeroMQ cannot wait on the default loop there
        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
