"""A process for each training job. It starts clean, and all its threads and children end with it.

A framework gives two functions: `load` imports its trainers, after the stand-ins are in place,
and another one starts a job. Both run only in these processes.
"""

import itertools
import logging
import math
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

import psutil

from pixelproof.api.errors import lacks
from pixelproof.api.observation import Failure
from pixelproof.simulator import events
from pixelproof.worker import network
from pixelproof.worker.calls import framework, importing
from pixelproof.worker.failures import FRAMEWORK_FOLDERS, failure_of
from pixelproof.worker.guard import kill_with_children

LOAD = "PIXELPROOF_LOAD"  # a variable, which tells the fork server what to import
_USED_BY_ALL = (
    "aiohttp",
    "torch.distributed.checkpoint.state_dict",
    "torch.nested._internal.ops",
    "transformers.models.auto.processing_auto",
    "transformers.models.qwen2_5_vl.modeling_qwen2_5_vl",
    "transformers.models.qwen2_5_vl.processing_qwen2_5_vl",
)
_HAS_FORK_SERVER = sys.platform == "linux"  # elsewhere each job imports the framework anew
_LOOK_EVERY = 0.25  # seconds
_IDLE_LOOKS = 20

Load = Callable[[], object]
Ended = tuple[list[events.Event], Failure | None]


@cache
def set_up(load: Load) -> None:
    """Install the stand-ins and the hooks on the model, and import a framework's trainers."""
    with importing():
        with installing_stand_ins():
            network.keep_local()
            from pixelproof.simulator import clock, gpu, model_hooks, ranks, ray_cluster

            for stand_in in (ray_cluster, gpu, ranks, clock, model_hooks):
                stand_in.install()
        load()


@contextmanager
def installing_stand_ins() -> Iterator[None]:
    """Stand-ins use private parts of torch and Ray. If those have changed, that is our limit.

    An error that comes out of the framework's own files is not.
    """
    try:
        yield
    except (ImportError, AttributeError, OSError, TypeError) as error:
        if failure_of(error).where:
            raise
        raise lacks(f"support for these libraries ({error})") from None


def import_ahead(*modules: str) -> None:
    """Import what each job would import as it runs. This only saves time, so none is required."""
    if not _HAS_FORK_SERVER:
        return
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

    list(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.keys())  # imports the configuration of each model
    for name in (*_USED_BY_ALL, *modules):
        with suppress(Exception):  # a job that needs it meets the error again
            import_module(name)


@cache
def import_failure(load: Load) -> Failure | None:
    """Import a framework's trainers in a job's process, and return how that failed."""
    return run_job(load, _nothing, seconds=math.inf)[1]


def _nothing() -> None:
    """Stand for a job, where only the import is of interest."""


def run_job(load: Load, job: Callable[[], None], *, seconds: float | None = None) -> Ended:
    """Call `job` in a new process. Return what the hooks saw, and how it failed.

    It has hung after so many `seconds`, or without them, once it has been idle for five.
    """
    receiver, sender = _processes(load).Pipe(duplex=False)
    given = sender, FRAMEWORK_FOLDERS, load, job
    process = _processes(load).Process(target=_job_main, args=given)
    with receiver, sender, framework():
        process.start()
        sender.close()
        try:
            return _follow(receiver, process, seconds)
        finally:
            kill_with_children(process.pid)
            process.kill()
            process.join()
            process.close()


@cache
def _processes(load: Load) -> Any:
    # Before Python 3.12.8, the fork server does not take over sys.path.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    os.environ[LOAD] = f"{load.__module__}:{load.__name__}"
    if not _HAS_FORK_SERVER:
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["pixelproof.simulator.preload"])
    return multiprocessing.get_context("forkserver")


def _job_main(sender: Any, folders: list[str], load: Load, job: Callable[[], None]) -> None:
    FRAMEWORK_FOLDERS[:] = folders
    events.listen(sender.send)
    if _HAS_FORK_SERVER:  # as in a user's job; a lock of any other kind leaves a file if we kill it
        multiprocessing.set_start_method("fork", force=True)
    try:
        set_up(load)
        job()
    except BaseException as error:
        events.report(failure_of(error))
    else:
        events.report(None)
    threading.Event().wait()  # until it is killed: its children could not be found after its end


def end_after_exceptions(most: int) -> None:
    """Count this job as hung once it has logged so many exceptions."""
    make_record, logged = logging.getLogRecordFactory(), itertools.count(1)

    def counting(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if record.exc_info and next(logged) == most:
            events.report(Failure("hung", "Endless: the job fails and tries again without end"))
        return record

    logging.setLogRecordFactory(counting)


def _follow(receiver: Any, process: Any, seconds: float | None) -> Ended:
    """Gather events until the job ends or hangs."""
    seen: list[events.Event] = []
    looks: deque[bool] = deque(maxlen=_IDLE_LOOKS)
    waited = 0.0  # not by the clock, which goes on while the run is paused
    while not (waited > seconds if seconds else _is_mostly_idle(looks)):
        if not receiver.poll(_LOOK_EVERY):
            looks.append(_is_busy(process.pid))
            waited += _LOOK_EVERY
            continue
        try:
            event = receiver.recv()
        except (EOFError, OSError):
            process.join(5)
            return seen, Failure("died", f"ProcessDied: the job ended with code {process.exitcode}")
        if event is None or isinstance(event, Failure):
            return seen, event
        seen.append(event)
        looks.clear()
    if _is_mostly_idle(looks):
        return seen, Failure("hung", "Idle: the trainer waits, and nothing is at work")
    return seen, Failure("hung", f"Timeout: the job has not ended within {seconds:g} s")


def _is_mostly_idle(looks: deque[bool]) -> bool:
    return len(looks) == _IDLE_LOOKS and sum(looks) <= _IDLE_LOOKS / 2


def _is_busy(pid: int) -> bool:
    """Whether a thread of the job or of its children could use a CPU, however loaded those are.

    Only Linux shows that. Elsewhere a job always counts as busy, and the time-out ends a hang.
    """
    try:
        job = psutil.Process(pid)
        return _can_run(job) or any(map(_can_run, job.children()))
    except psutil.Error:
        return True


def _can_run(process: psutil.Process) -> bool:
    states = (psutil.Process(thread.id).status() for thread in reversed(process.threads()))
    return any(state != psutil.STATUS_SLEEPING for state in states)
