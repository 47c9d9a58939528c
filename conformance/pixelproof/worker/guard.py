"""A small process that ends a worker and all that the worker started.

It acts when its input closes, which happens however pixelproof ends. The worker cannot see to
this itself: it may have crashed, or be stuck with the GIL held.
"""

import os
import shutil
import sys
from contextlib import suppress

import psutil

TAG = "PIXELPROOF_WORKER"  # a variable that the worker's descendants inherit


def guard(pid: str, tag: str, temporary: str) -> None:
    """Wait for the input to close, kill the worker's family, and remove its temporary folder."""
    sys.stdin.buffer.read()
    started = psutil.Process().create_time() - 60  # the worker is a little older than its guard
    killed: set[psutil.Process] = set()
    # Again and again, since one of them may start another just before it is killed.
    while family := set(_family(int(pid), tag, started)) - killed:
        for process in family:
            kill_with_children(process.pid)
        killed |= family
    if temporary:
        shutil.rmtree(temporary, ignore_errors=True)


def kill_with_children(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        with suppress(psutil.Error):
            parent.suspend()  # so that it starts no further child
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.Error):
                process.kill()


def _family(pid: int, tag: str, started: float) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.create_time() >= started and _belongs(process, pid, tag):
                found.append(process)
    return found


def _belongs(process: psutil.Process, pid: int, tag: str) -> bool:
    """An orphan has lost its parent, but keeps its session unless it left, and else its tag."""
    if sys.platform != "win32" and os.getsid(process.pid) == pid:
        return True
    return process.environ().get(TAG) == tag
