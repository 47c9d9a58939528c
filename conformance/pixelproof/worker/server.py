"""The worker's main loop: pickled requests in, pickled answers out, all other output apart."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from contextlib import suppress

import psutil

END_OF_OUTPUT = b"\n\0pixelproof: end of output\n"


def kill_tree(process: psutil.Process) -> None:
    """Kill a process with all its children, since frameworks start processes of their own."""
    with suppress(psutil.Error):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                each.kill()


def _die_with(parent: psutil.Process) -> None:
    while parent.is_running():
        time.sleep(1)
    kill_tree(psutil.Process())


def serve(parent: int) -> None:
    # Take the pipes for ourselves, so that nothing a framework reads or prints can touch them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    output = os.fdopen(os.dup(2), "wb", buffering=0)
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(output.fileno(), os.O_BINARY)
    faulthandler.enable()
    threading.Thread(target=_die_with, args=[psutil.Process(parent)], daemon=True).start()

    from pixelproof.worker.failures import failure_of

    while requests.peek(1):
        task, arguments = pickle.load(requests)
        try:
            answer = task(*arguments)
        except BaseException as error:
            answer = failure_of(error)
        sys.stdout.flush()
        sys.stderr.flush()
        output.write(END_OF_OUTPUT)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer, arguments  # or two calls' pictures would be held at once
    kill_tree(psutil.Process())
