"""The worker's main loop: pickled requests in, pickled answers out, all other output apart."""

import faulthandler
import os
import pickle
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

END_OF_OUTPUT = b"\n\0pixelproof: end of output\n"
CACHE = "cache"  # the folder below the worker's own in which libraries cache datasets


class StillWorking:
    """Sent in place of an answer, to tell slow work from a hang."""


@dataclass
class _Progress:
    steps: int = 0
    counts_cpu: bool = False


_PROGRESS = _Progress()


def step_done() -> None:
    """Start the time-out anew."""
    _PROGRESS.steps += 1


@contextmanager
def however_long() -> Iterator[None]:
    """Put this around work of any size. It has hung only once it stops using the CPU."""
    _PROGRESS.counts_cpu = True
    try:
        yield
    finally:
        _PROGRESS.counts_cpu = False


def _report_progress(send: Callable[[object], None]) -> None:
    last = None
    while True:
        time.sleep(0.5)
        seconds = int(time.process_time()) if _PROGRESS.counts_cpu else 0
        if (now := (len(sys.modules), _PROGRESS.steps, seconds)) != last:
            last = now
            send(StillWorking())


def serve() -> None:
    # Take the pipes for ourselves, so that nothing a framework reads or prints can touch them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    output = os.fdopen(os.dup(2), "wb", buffering=0)
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(output.fileno(), os.O_BINARY)
    faulthandler.enable()
    # Not from HF_DATASETS_CACHE: a framework may point that at the user's own cache.
    cache = Path.cwd() / CACHE
    sending = threading.Lock()

    def send(answer: object) -> None:
        with sending:
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()

    threading.Thread(target=_report_progress, args=[send], daemon=True).start()

    from pixelproof.worker.failures import failure_of

    while requests.peek(1):
        task, arguments = pickle.load(requests)
        try:
            answer = task(*arguments)
        except BaseException as error:
            answer = failure_of(error)
        shutil.rmtree(cache, ignore_errors=True)  # what Windows still has open goes next time
        sys.stdout.flush()
        sys.stderr.flush()
        output.write(END_OF_OUTPUT)
        send(answer)
        del answer, arguments  # or two calls' images would be in memory at once
    os._exit(0)
