"""Actors on threads, in place of processes. Arguments and results are pickled, as Ray does.

Each actor has its own environment variables. Module globals are shared among all of them, but for
those that `keep_for_each_rank` names.
"""

import asyncio
import inspect
import os
import pickle
import sys
import threading
from collections import ChainMap
from collections.abc import (
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    Sequence,
)
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

from ray import cloudpickle
from ray.exceptions import RayActorError

CURRENT: ContextVar["Actor | None"] = ContextVar("actor", default=None)
_SENT: dict[int, Any] = {}  # what has been pickled by reference
_TURN = threading.Lock()  # ranks take turns, since loading a model changes globals of torch
_this_thread = threading.local()
_RANKS_OWN: dict[ModuleType, dict[str, Any]] = {}  # the first values of the globals that they keep


class Environment(ChainMap[str, str]):
    """Stands for `os.environ`: the current actor's variables, over those of the process."""

    def __init__(self, shared: MutableMapping[str, str]) -> None:
        self._shared = shared

    @property
    def maps(self) -> list[MutableMapping[str, str]]:  # type: ignore[override]
        actor = CURRENT.get()
        return [actor.variables, self._shared] if actor else [self._shared]

    def __setitem__(self, name: str, value: str) -> None:
        if not isinstance(value, str):
            raise TypeError(f"str expected, not {type(value).__name__}")
        super().__setitem__(name, value)

    def copy(self) -> dict[str, str]:  # type: ignore[override]
        return dict(self)


def keep_for_each_rank(module: ModuleType, names: Iterable[str]) -> None:
    """Give each rank its own value of these globals, as a process has."""
    _RANKS_OWN[module] = {name: getattr(module, name) for name in names}


def _begin_turn(rank: "Actor") -> None:
    _TURN.acquire()
    _this_thread.rank = rank
    for module, first in _RANKS_OWN.items():
        vars(module).update(rank.local.get(module.__name__, first))


def _end_turn(rank: "Actor") -> None:
    for module, first in _RANKS_OWN.items():
        rank.local[module.__name__] = {name: getattr(module, name) for name in first}
    _this_thread.rank = None
    _TURN.release()


@contextmanager
def waiting() -> Iterator[None]:
    """Put this around a call that blocks, so that the other ranks can run."""
    rank = getattr(_this_thread, "rank", None)  # if it is this thread's turn
    if rank:
        _end_turn(rank)
    try:
        yield
    finally:
        if rank:
            _begin_turn(rank)


class ByReference:
    """Base of the objects that a pickle only refers to."""

    def __reduce__(self) -> tuple[Any, ...]:
        _SENT[id(self)] = self
        return _received, (id(self),)


def _received(key: int) -> Any:
    return _SENT[key]


class Pickled(NamedTuple):
    """A value on its way. The memory of its arrays travels apart, so they arrive read-only."""

    stream: bytes
    buffers: list[bytes]

    def load(self) -> Any:
        return pickle.loads(self.stream, buffers=self.buffers)


def pickled(value: Any) -> Pickled:
    buffers: list[pickle.PickleBuffer] = []
    stream = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return Pickled(stream, [bytes(buffer.raw()) for buffer in buffers])


class ObjectRef(ByReference):
    """What a call will return. Each reader gets a copy of its own."""

    def __init__(self, coming: "futures.Future[Pickled]") -> None:
        self.coming, self._id = coming, os.urandom(28)

    def __await__(self) -> Generator[Any, None, Any]:
        arrived = yield from asyncio.wrap_future(_then(self.coming, lambda same: same)).__await__()
        return arrived.load()  # on the reader's own thread

    def future(self) -> "futures.Future[Any]":
        return _then(self.coming, Pickled.load)

    def as_future(self) -> "asyncio.Future[Any]":
        return asyncio.wrap_future(self.future())

    def binary(self) -> bytes:
        return self._id

    def hex(self) -> str:
        return self._id.hex()

    def split(self, count: int) -> list["ObjectRef"]:
        """Return an ObjectRef for each of the values of a call that returns so many."""

        def value_at(position: int, whole: Pickled) -> Pickled:
            values = list(whole.load())
            if len(values) != count:
                raise ValueError(f"Task returned {len(values)} objects, but num_returns={count}.")
            return pickled(values[position])

        return [ObjectRef(_then(self.coming, partial(value_at, at))) for at in range(count)]


def _then(first: "futures.Future[Any]", function: Callable[[Any], Any]) -> "futures.Future[Any]":
    """Return the future of `function(first's result)`. Cancelling it leaves `first` running."""
    second: futures.Future[Any] = futures.Future()

    def finish(_: object) -> None:
        if second.set_running_or_notify_cancel():
            try:
                second.set_result(function(first.result()))
            except BaseException as error:
                second.set_exception(error)

    first.add_done_callback(finish)
    return second


def put(value: Any) -> ObjectRef:
    done: futures.Future[Pickled] = futures.Future()
    done.set_result(pickled(value))
    return ObjectRef(done)


def get(results: Sequence[ObjectRef], timeout: float | None = None) -> list[Any]:
    """Wait for the results. An error does not wait for the ranks that it leaves stuck."""
    pending = [ref.coming for ref in results]
    with waiting():
        done, _ = futures.wait(pending, timeout, futures.FIRST_EXCEPTION)
    for done_call in filter(done.__contains__, pending):
        done_call.result()
    return [call.result(timeout=0).load() for call in pending]


def call(function: Callable[..., Any], arguments: Pickled) -> Any:
    """Call a function with its arguments. An ObjectRef among them stands for its value."""

    def value(argument: Any) -> Any:
        return get([argument])[0] if isinstance(argument, ObjectRef) else argument

    args, kwargs = arguments.load()
    return function(
        *map(value, args), **{name: value(argument) for name, argument in kwargs.items()}
    )


class Actor:
    """An instance of a class, on a thread of its own."""

    def __init__(
        self,
        cls: type,
        arguments: Pickled,
        variables: Mapping[str, str],
        threads: int = 1,
        local: Mapping[str, Any] | None = None,
    ) -> None:
        self.cls, self.variables, self.is_dead = cls, dict(variables), False
        self.local = dict(local or {})  # for stand-ins that keep something for each process
        self._is_rank = "RANK" in variables
        self._loop = None
        self._pool = futures.ThreadPoolExecutor(threads)
        if inspect.getmembers(cls, inspect.iscoroutinefunction):
            self._loop = asyncio.new_event_loop()
            self._pool.submit(self._loop.run_forever)
        # A class that was made in a function may hold a configuration, which each actor changes.
        self._pickled_class = _pickled_class(cls) if "<locals>" in cls.__qualname__ else None
        self._instance: futures.Future[Any] = futures.Future()
        self._submit(lambda: self._start(arguments))

    def send(self, method: Callable[[Any], Callable[..., Any]], arguments: Pickled) -> ObjectRef:
        """Call `method(instance)` with the arguments, on the actor's thread."""

        def run() -> Any:
            if self.is_dead:
                raise RayActorError()
            with waiting():
                instance = self._instance.result()  # raises what the constructor raised
            return call(method(instance), arguments)

        return self._submit(run)

    def _start(self, arguments: Pickled) -> None:
        try:
            cls = self._pickled_class.load() if self._pickled_class else self.cls
            self._instance.set_result(call(cls, arguments))
        except Exception as error:
            self._instance.set_exception(error)

    def _submit(self, work: Callable[[], Any]) -> ObjectRef:
        async def on_loop() -> Pickled:
            value = self._run(work)
            return pickled(await value if inspect.iscoroutine(value) else value)

        if self._loop:
            return ObjectRef(asyncio.run_coroutine_threadsafe(on_loop(), self._loop))
        return ObjectRef(self._pool.submit(lambda: pickled(self._run(work))))

    def _run(self, work: Callable[[], Any]) -> Any:
        CURRENT.set(self)
        if not self._is_rank:
            return work()
        _begin_turn(self)
        try:
            return work()
        finally:
            _end_turn(self)


_pickled_class = cache(pickled)


def in_new_actor(
    function: Callable[..., Any], arguments: Pickled, variables: Mapping[str, str]
) -> ObjectRef:
    """Call a function as a process of its own would."""
    copy = pickled(function).load()
    return Actor(object, pickled(((), {})), variables).send(lambda _: copy, arguments)


def install() -> None:
    os.environ = Environment(os.environ)  # type: ignore[assignment]  # noqa: B003
    if sys.platform == "win32":  # ZeroMQ cannot wait on the default loop there
        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
