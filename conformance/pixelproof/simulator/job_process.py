"""A process for each training job. It starts clean, and all its threads and children end with it.

A target has one module of jobs. It imports the framework's trainers, so only these processes
import it, after the stand-ins are in place.
"""

import math
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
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

JOBS_MODULE = "PIXELPROOF_JOBS"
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

Ended = tuple[list[events.Event], Failure | None]


@cache
def set_up(module: str) -> Any:
    """Install the stand-ins and the tap on the model, and import a target's jobs."""
    with importing():
        with installing_stand_ins():
            network.install()
            from pixelproof.simulator import clock, gpu, model_hooks, ranks, ray_cluster

            for stand_in in (ray_cluster, gpu, ranks, clock, model_hooks):
                stand_in.install()
        return import_module(module)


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
def import_failure(module: str) -> Failure | None:
    """Import a module of jobs in a job's process, and return how that failed."""
    return run_job(module, "__dir__", seconds=math.inf)[1]


def run_job(module: str, function: str, *arguments: Any, seconds: float | None = None) -> Ended:
    """Call a function of a target's jobs. Return what the taps saw, and how the job failed.

    It has hung after so many `seconds`, or without them, once it has been idle for five.
    """
    receiver, sender = _processes(module).Pipe(duplex=False)
    given = sender, FRAMEWORK_FOLDERS, module, function, arguments
    process = _processes(module).Process(target=_job_main, args=given)
    with receiver, sender, framework():
        process.start()
        sender.close()
        try:
            return _follow(receiver, process, seconds)
        finally:
            _kill_with_children(process)


@cache
def _processes(module: str) -> Any:
    # Before Python 3.12.8, the fork server does not take over sys.path.
    os.environ.update({JOBS_MODULE: module, "PYTHONPATH": os.pathsep.join(sys.path)})
    if not _HAS_FORK_SERVER:
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["pixelproof.simulator.preload"])
    return multiprocessing.get_context("forkserver")


def _job_main(
    sender: Any, folders: list[str], module: str, function: str, arguments: tuple[Any, ...]
) -> None:
    FRAMEWORK_FOLDERS[:] = folders
    events.listen(sender.send)
    if _HAS_FORK_SERVER:  # as in a user's job; a lock of any other kind leaves a file if we kill it
        multiprocessing.set_start_method("fork", force=True)
    try:
        getattr(set_up(module), function)(*arguments)
    except BaseException as error:
        events.report(failure_of(error))
    else:
        events.report(None)
    threading.Event().wait()  # until it is killed: its children could not be found after its end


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


def _kill_with_children(process: Any) -> None:
    with suppress(psutil.Error):
        job = psutil.Process(process.pid)
        job.suspend()
        for child in job.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    process.kill()
    process.join()
    process.close()
