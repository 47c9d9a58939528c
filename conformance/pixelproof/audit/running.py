"""Stream the files to a worker on each core, and add up what they find."""

import os
import platform
import queue
import random
import sys
import time
from argparse import Namespace
from collections import deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import psutil
from msgspec.structs import replace

from pixelproof.audit import checking
from pixelproof.audit.checking import ROUTES, Checked, WorkerConfig
from pixelproof.audit.options import Options
from pixelproof.audit.reading import Chunk, chunks, survey
from pixelproof.catalogue.defects import defects_of, in_range
from pixelproof.engine.connection import Connection
from pixelproof.engine.findings import note_of
from pixelproof.engine.identity import Identity
from pixelproof.engine.plan import catalogue_of
from pixelproof.engine.scratch import make_scratch, remove_scratch
from pixelproof.model.errors import UsageError
from pixelproof.model.observation import Failure
from pixelproof.model.result import Finding, Result, Run, Seconds, SurfaceCounts
from pixelproof.model.traits import data_path_traits
from pixelproof.reporting.progress import Progress
from pixelproof.staging.applicability import limits_of
from pixelproof.targets import load_target
from pixelproof.worker.client import OFFLINE

_ROWS_WORTH_A_WORKER = 500  # each one has to import the framework
_NEEDS_REMOTE = "A processor that is not in the local cache needs --allow-remote."
_PATIENCE = 4  # a chunk of photos takes longer than a scenario


def find_files(paths: list[Path], target: str) -> list[Path]:
    suffixes, files = ROUTES[target].suffixes, []
    takes = f"{target} reads {', '.join(suffixes)}"
    for path in paths:
        if path.is_dir():
            found = sorted(p for p in path.rglob("*") if p.suffix in suffixes and p.is_file())
            # Beside real data files, a .json is most likely a description of them.
            files += [each for each in found if each.suffix != ".json"] or found
            if not found:
                raise UsageError(f"{path}: holds no data file; {takes}")
        elif not path.is_file():
            raise UsageError(f"{path}: no such file or folder")
        elif path.suffix not in suffixes:
            raise UsageError(f"{path}: is the wrong kind of file; {takes}{_columns(path)}")
        else:
            files.append(path)
    return list({file.resolve(): file for file in files}.values())


def _columns(path: Path) -> str:
    try:
        survey(path, [("",)], 1_000_000)
    except (UsageError, ImportError) as error:
        _, found, columns = str(error).partition("; its columns are")
        return found + columns
    return ""


def audit(files: list[Path], arguments: Namespace) -> Result:
    route = ROUTES[arguments.target]
    given = {name: getattr(arguments, name) for name in Options.__dataclass_fields__}
    given["prompt_column"] = arguments.prompt_column or route.prompt_column
    options = Options(**given)
    try:
        counts = [survey(file, route.required(options), options.max_row_bytes) for file in files]
    except ImportError as error:
        raise UsageError(f"{error}; install pixelproof[{options.target}] to read parquet") from None
    total = min(sum(counts), arguments.sample or sum(counts))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    size = arguments.jobs or min(cores or 1, 1 + total // _ROWS_WORTH_A_WORKER)
    wanted = _sample(counts, total, arguments.seed)
    with ExitStack() as stack:
        scratch = make_scratch(arguments.scratch[:1])
        stack.callback(remove_scratch, scratch)
        pool = stack.enter_context(ThreadPoolExecutor(size))
        workers = stack.enter_context(
            closing(WorkerPool(options, Path(scratch[0]), size, arguments.timeout))
        )
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        progress = stack.enter_context(closing(Progress("rows")))
        submitted = (
            pool.submit(workers.check, chunk, first=not at)
            for file, numbers in zip(files, wanted, strict=True)
            for at, chunk in enumerate(chunks(file, numbers, options.max_row_bytes))
        )
        done, errors = Checked(), []
        try:
            for part in _results_in_order(submitted, ahead=size):
                _add(done, part)
                progress.update(done.taken, total)
        except KeyboardInterrupt:
            pass
        except UsageError as error:
            if not done.taken:
                raise
            errors.append(str(error))
        if done.taken == total and not done.rows:
            errors.append(f"no row could be checked: {'; '.join(done.unchecked)}")
        return Result([workers.run(done, complete=done.taken == total, errors=errors)])


def _results_in_order(futures: Iterable[Future[Checked]], ahead: int) -> Iterator[Checked]:
    """Yield each result in turn, with at most `ahead` more chunks read meanwhile."""
    remaining = iter(futures)
    pending = deque(islice(remaining, ahead))
    while pending:
        pending.extend(islice(remaining, 1))
        while not pending[0].done():
            wait([pending[0]], timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
        yield pending.popleft().result()


def _sample(counts: list[int], size: int, seed: int) -> list[Container[int]]:
    """For each file, the numbers of the rows to check."""
    if size == sum(counts):
        return [range(count) for count in counts]
    chosen = random.Random(seed).sample(range(sum(counts)), size)
    starts = [sum(counts[:at]) for at in range(len(counts))]
    return [
        {each - start for each in chosen if 0 <= each - start < count}
        for start, count in zip(starts, counts, strict=True)
    ]


def _add(done: Checked, part: Checked) -> None:
    done.taken += part.taken
    done.rows += part.rows
    done.images += part.images
    done.seconds += part.seconds
    done.unchecked += part.unchecked
    done.findings += sorted(part.findings, key=lambda each: each.row or 0)


class WorkerPool:
    """The workers. A chunk goes to whichever is free."""

    def __init__(self, options: Options, scratch: Path, size: int, timeout: float) -> None:
        self.options, self._surface = options, checking.surface_of(options.target)
        # The user's own locale and UTF-8 mode, since their training will have them too.
        settings = {name: os.environ.get(name, "") for name in ("LC_ALL", "PYTHONUTF8")}
        settings |= {} if options.allow_remote else OFFLINE
        self._all = [
            Connection(options.target, scratch / f"w{n}", timeout, settings) for n in range(size)
        ]
        self._free: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        for connection in self._all:
            self._free.put(connection)
        target = load_target(options.target)
        self._defects = list(defects_of(target, catalogue_of([target]).defects))
        self._identity: Identity | None = None

    def close(self) -> None:
        for connection in self._all:
            connection.worker.close()

    def check(self, chunk: Chunk, first: bool) -> Checked:
        connection = self._free.get()
        try:
            checked = self._check(connection, chunk)
            checked.findings[:0] = self._check_path(connection, chunk, checked) if first else []
            return checked
        finally:
            self._free.put(connection)

    def _check(self, connection: Connection, chunk: Chunk, name: str = "") -> Checked:
        done = Checked()
        while done.taken < len(chunk.numbers):  # the worker takes as many rows as it has time for
            rest = chunk.take(range(done.taken, len(chunk.numbers)))
            _add(done, self._check_some(connection, rest, name))
        return done

    def _check_some(self, connection: Connection, chunk: Chunk, name: str) -> Checked:
        """When a whole call fails, halve the chunk until the guilty rows stand alone."""
        count, config = len(chunk.numbers), self._ready(connection)
        seconds = connection.timeout * (_PATIENCE if count > 1 else 1)
        file = name or f"rows{chunk.file.suffix}"
        answer, _ = connection.worker.ask(seconds, checking.check, config, chunk, file)
        if not isinstance(answer, Failure):
            return answer
        failed = checking.failure_of_chunk(answer, chunk, self.options.target)
        if count == 1:
            return Checked(taken=1, rows=1, findings=[failed])
        done = Checked()
        for half in (range(count // 2), range(count // 2, count)):
            _add(done, self._check(connection, chunk.take(half), name))
        # Some rows that take a file down are merely dropped once they stand alone.
        lone = {defect.id for defect in config.defects if "alone-in-shard" in defect.when.split()}
        explained = any(
            each.kind in ("crash", "hang", "refused") or each.known_id in lone
            for each in done.findings
        )
        if answer.ending == "raised" and not explained:  # the rows clash only with each other
            done.findings.append(failed)
        return done

    def _check_path(self, connection: Connection, chunk: Chunk, checked: Checked) -> list[Finding]:
        """Chunks have plain names. If the file's own path is awkward, try a sound row under it."""
        awkward = [part for part in chunk.file.absolute().parent.parts if data_path_traits(part)]
        name = "/".join([*awkward[:1], chunk.file.name])
        affected = {finding.row for finding in checked.findings}
        sound = [at for at, number in enumerate(chunk.numbers) if number not in affected]
        if not (sound and data_path_traits(name)):
            return []
        found = self._check(connection, chunk.take(sound[:1]), name).findings
        return [replace(each, row=None, reference="", expected="the file's rows") for each in found]

    def _ready(self, connection: Connection) -> WorkerConfig:
        fresh = not connection.worker.alive
        identity = self._identity = connection.identity()
        defects = [
            each
            for each in self._defects
            if self._surface.name in each.surfaces and in_range(each, identity.version)
        ]
        config = WorkerConfig(
            self.options, str(Path.cwd()), defects, limits_of(self._surface, identity.version)
        )
        if fresh:
            way_out = _NEEDS_REMOTE if self.options.processor else ""
            problem = f"{self._surface.api} cannot be set up"
            connection.import_seconds += connection.set_up(
                problem, way_out, checking.connect, config
            )
        return config

    def run(self, done: Checked, complete: bool, errors: list[str]) -> Run:
        surface, shown = self._surface, {finding.known_id for finding in done.findings}
        importing = sum(each.import_seconds for each in self._all)
        counts = SurfaceCounts(
            name=surface.name,
            api=surface.api,
            layer=surface.layer,
            rows=done.rows,
            images=done.images,
            not_applicable=dict(done.unchecked),
        )
        return Run(
            target=self.options.target,
            version=self._identity.version if self._identity else "",
            path=self._identity.path if self._identity else "",
            platform=sys.platform,
            python=platform.python_version(),
            profile="audit",
            strict=True,
            images_checked=done.images,
            complete=complete,
            errors=errors,
            seconds=Seconds(time.time() - psutil.Process().create_time(), importing, done.seconds),
            surfaces=[counts],
            defects={each.id: note_of(each) for each in self._defects if each.id in shown},
            findings=done.findings,
        )
