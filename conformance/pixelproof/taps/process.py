"""A process for each training job. It starts clean, and all its threads and children end with it.

A target has one module of jobs. It imports the framework's trainers, so only these processes
import it, after the stand-ins are in place.
"""

import multiprocessing
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

import psutil

from pixelproof.model.observation import Failure
from pixelproof.worker import events
from pixelproof.worker.calls import framework, importing
from pixelproof.worker.failures import FRAMEWORK_FOLDERS, StandInError, failure_of

JOBS_MODULE = "PIXELPROOF_JOBS"
_STAND_INS = ("network", "ray_cluster", "gpu", "ranks", "clock")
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
            for name in _STAND_INS:
                import_module(f"pixelproof.stand_ins.{name}").install()
            import_module("pixelproof.taps.model").install()
        return import_module(module)


@contextmanager
def installing_stand_ins() -> Iterator[None]:
    """Stand-ins use private parts of torch and Ray. If those have changed, that is our limit."""
    try:
        yield
    except (ImportError, AttributeError, OSError, TypeError) as error:
        raise StandInError(f"a stand-in does not work here: {error}") from error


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
    return run_job(module, "__dir__")[1]


def run_job(module: str, function: str, *arguments: Any) -> Ended:
    """Call a function of a target's jobs. Return what the taps saw, and how the job failed."""
    receiver, sender = _processes(module).Pipe(duplex=False)
    given = sender, FRAMEWORK_FOLDERS, module, function, arguments
    process = _processes(module).Process(target=_job_main, args=given)
    with receiver, sender, framework():
        process.start()
        sender.close()
        try:
            return _follow(receiver, process)
        finally:
            _kill_with_children(process)


@cache
def _processes(module: str) -> Any:
    # Before Python 3.12.8, the fork server does not take over sys.path.
    os.environ.update({JOBS_MODULE: module, "PYTHONPATH": os.pathsep.join(sys.path)})
    if not _HAS_FORK_SERVER:
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["pixelproof.taps.preload"])
    return multiprocessing.get_context("forkserver")


def _job_main(
    sender: Any, folders: list[str], module: str, function: str, arguments: tuple[Any, ...]
) -> None:
    FRAMEWORK_FOLDERS[:] = folders
    events.listen(sender.send)
    try:
        getattr(set_up(module), function)(*arguments)
    except BaseException as error:
        events.report(failure_of(_as_our_limit(error) or error))
    else:
        events.report(None)
    threading.Event().wait()  # until it is killed: its children could not be found after its end


def _as_our_limit(error: BaseException) -> StandInError | None:
    """Recognise a job that asked for a part of Ray, or of the network, that no stand-in gives."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    module = frame.f_globals.get("__name__", "")
    if module.startswith(("ray.", "pixelproof.stand_ins.network")):
        return StandInError(f"the stand-ins cannot run this job: {error}")
    return None


def _follow(receiver: Any, process: Any) -> Ended:
    """Gather events until the job ends, or has been mostly idle for five seconds."""
    seen: list[events.Event] = []
    looks: deque[bool] = deque(maxlen=_IDLE_LOOKS)
    while len(looks) < _IDLE_LOOKS or sum(looks) > _IDLE_LOOKS / 2:
        if not receiver.poll(_LOOK_EVERY):
            looks.append(_is_busy(process.pid))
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
    return seen, Failure("hung", "Idle: the trainer waits, and nothing is at work")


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
