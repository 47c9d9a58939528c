"""The workers of an audit, each of which imports the framework."""

import os
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace as changed

from pixelproof.api.data_format import Flaw, JobOptions
from pixelproof.api.errors import UsageError
from pixelproof.api.observation import Failure
from pixelproof.api.surface import Surface
from pixelproof.audit import own_class, reading
from pixelproof.audit.causes import CLASH
from pixelproof.audit.chunks import Chunk
from pixelproof.audit.reading import Connected, FailedChunk
from pixelproof.audit.request import Bounds, WorkerConfig
from pixelproof.audit.sources import REMOTE, TOO_MANY_BYTES, TooLarge, Unchecked
from pixelproof.audit.tally import Tally
from pixelproof.frameworks import load_target
from pixelproof.runner.connection import Connection
from pixelproof.runner.identity import Identity
from pixelproof.runner.missing_packages import lacking, missing_module
from pixelproof.runner.scratch import check_room
from pixelproof.runner.surface_runner import as_found
from pixelproof.worker.client import OFFLINE

T = TypeVar("T")
WithSchemaRows = Callable[[Chunk], Sequence[Chunk]]  # puts a chunk among the rows to stage with it
_TIMEOUT_FACTOR = 4  # a chunk of photos takes longer than a scenario
_NO_PROCESSOR = (
    "A model that is not in the local cache needs --allow-remote. "
    "--processor takes a folder in its place, or the word stand-in."
)


class WorkerPool:
    """Starts a worker only when all the others are busy."""

    def __init__(self, target: str, bounds: Bounds, scratch: Path, timeout: float) -> None:
        self._target, self._scratch, self._timeout = target, scratch, timeout
        # The user's own locale and UTF-8 mode, since their training will have them too.
        self._settings = {name: os.environ.get(name, "") for name in ("LC_ALL", "PYTHONUTF8")}
        self._settings |= {} if bounds.allow_remote else OFFLINE
        self._all: list[Connection] = []
        self._free: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._connected: dict[tuple[int, int], Connected] = {}  # by connection and format
        self.grow(1)

    def grow(self, size: int) -> None:
        waiting = [self._free.get() for _ in self._all]
        for number in range(len(self._all), size):
            home = self._scratch / f"w{number}"
            self._all.append(Connection(self._target, home, self._timeout, self._settings))
            self._free.put(self._all[-1])
        for connection in waiting:
            self._free.put(connection)

    def close(self) -> None:
        for connection in self._all:
            connection.worker.close()

    @property
    def import_seconds(self) -> float:
        return sum(connection.import_seconds for connection in self._all)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        connection = self._free.get()
        try:
            yield connection
        finally:
            self._free.put(connection)

    def identity(self) -> Identity:
        with self._connection() as connection:
            return connection.identity()

    def as_found(self, surface: Surface) -> Surface:
        with self._connection() as connection:
            return as_found(surface, connection)

    def compose(self, config: WorkerConfig) -> JobOptions | str:
        with self._connection() as connection:
            connection.identity()
            return connection.set_up("the settings cannot be read", "", reading.compose, config)

    def connect(self, config: WorkerConfig) -> Connected:
        with self._connection() as connection:
            return self._ready(connection, config)

    def _ready(self, connection: Connection, config: WorkerConfig) -> Connected:
        key = id(connection), config.format_index
        if not connection.worker.alive or key not in self._connected:
            connection.identity()
            problem = f"{config.surface.api} cannot be set up"
            way_out = _NO_PROCESSOR if config.options.processor else ""
            self._connected[key] = connection.set_up(problem, way_out, reading.connect, config)
            connection.import_seconds += self._connected[key].seconds
        return self._connected[key]

    def ask(
        self,
        task: Callable[..., T],
        config: WorkerConfig,
        *arguments: Any,
        timeout_factor: float = _TIMEOUT_FACTOR,
    ) -> T | Failure:
        with self._connection() as connection:
            self._ready(connection, config)
            answer, said = connection.worker.ask(
                self._timeout * timeout_factor, task, config, *arguments
            )
        failure = answer.failure if isinstance(answer, FailedChunk) else answer
        check_room(self._scratch, said + (failure.summary if isinstance(failure, Failure) else ""))
        if isinstance(failure, Failure):
            _check_packages(failure, load_target(config.target).module)
        return answer

    def check(
        self, config: WorkerConfig, chunk: Chunk, schema_rows: WithSchemaRows, name: str = ""
    ) -> Tally:
        tally = Tally()
        if chunk.is_too_large:
            reading.leave_out(config, tally, chunk.file, chunk.numbers[0], TooLarge(TOO_MANY_BYTES))
            return replace(tally, taken=1)
        while tally.taken < len(chunk.numbers):  # a worker takes as many rows as it has time for
            rest = chunk.take(range(tally.taken, len(chunk.numbers)))
            tally.add(self._check_some(config, rest, schema_rows, name))
        return tally

    def _check_some(
        self, config: WorkerConfig, chunk: Chunk, schema_rows: WithSchemaRows, name: str
    ) -> Tally:
        """When a whole call fails, halve the chunk until the failing rows are alone."""
        count = len(chunk.numbers)
        timeout_factor = _TIMEOUT_FACTOR if count > 1 else 1
        answer: Tally | FailedChunk | Failure
        if config.options.dataset_class:
            answer = self.ask(own_class.check, config, chunk, timeout_factor=timeout_factor)
        else:
            chunks = schema_rows(chunk)
            answer = self.ask(reading.check, config, chunks, name, timeout_factor=timeout_factor)
        if isinstance(answer, Tally):
            return answer
        tally = Tally()
        if isinstance(answer, Failure) and answer.ending == "raised":  # in our code, not theirs
            if count == 1:
                why = Unchecked(f"pixelproof cannot check the row: {answer.summary}")
                reading.leave_out(config, tally, chunk.file, chunk.numbers[0], why)
                return replace(tally, taken=1)
            answer = FailedChunk(None)
        failed = answer if isinstance(answer, FailedChunk) else FailedChunk(answer)
        if count == 1:  # the worker hung or died
            self._report(config, tally, chunk, failed, Flaw("", ""))
            return replace(tally, taken=1, rows=1)
        for half in (range(count // 2), range(count // 2, count)):
            tally.add(self.check(config, chunk.take(half), schema_rows, name))
        is_explained = any(
            affected.effect in ("stops", "crashes") or affected.cause == REMOTE
            for affected in tally.affected
        )
        # Whether the whole files load is tried later, and not in our chunks.
        is_tried_later = failed.at_start and self.connect(config).can_load
        is_raised = failed.failure and failed.failure.ending == "raised"
        if is_raised and not (is_explained or is_tried_later):
            self._report(config, tally, chunk, failed, CLASH)
        return tally

    def _report(
        self, config: WorkerConfig, tally: Tally, chunk: Chunk, failed: FailedChunk, flaw: Flaw
    ) -> None:
        assert failed.failure
        first, last = chunk.numbers[0], chunk.numbers[-1]
        # No rows are given, since looking at them may be what ended the worker.
        finding = reading.failure_finding(config, failed.failure, [], [chunk.file.name], flaw)
        where = {"row": first} if first == last else {"reference": f"rows {first} to {last}"}
        finding = changed(finding, file=str(chunk.file), **where)
        tally.report(finding, "stops" if failed.at_start else "crashes")


def _check_packages(failure: Failure, framework: str) -> None:
    """Raise if a whole call failed for lack of a package. That says nothing about the data."""
    if module := missing_module(failure.raised, framework):
        raise UsageError(f"the framework cannot read these rows here: {lacking(module).reason}")
