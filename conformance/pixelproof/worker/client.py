"""One long-lived, restartable subprocess, in which a hang or a segfault is only an answer."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil

from pixelproof.api.errors import UsageError
from pixelproof.api.observation import Failure
from pixelproof.worker import guard
from pixelproof.worker.main_loop import CACHE, END_OF_OUTPUT, StillWorking

T = TypeVar("T")
_KEPT_OUTPUT = 2_000_000  # bytes of one call's output
_LONGEST_TEMPORARY = 65  # multiprocessing adds 32 characters, and a socket's path may have 100
_SLICE = 0.1  # short waits keep Ctrl-C working on Windows
_SERVE = (
    "import sys; sys.path[:] = sys.argv[1:]; from pixelproof.worker.main_loop import serve; serve()"
)
# By its file, since importing the package would bring in numpy and Pillow.
_GUARD = "import runpy, sys; sys.path[:] = sys.argv[5:]; runpy.run_path(sys.argv[1])['guard'](*sys.argv[2:5])"  # noqa: E501
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "no_proxy": "*", "NO_PROXY": "*"}


def environment(home: Path) -> dict[str, str]:
    """Return the variables for a quiet process that keeps all its own files under `home`."""
    temporary = ("TMPDIR", "TEMP", "TMP", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    return {
        **os.environ,
        **dict.fromkeys(temporary, str(home)),
        **dict.fromkeys(("HF_DATASETS_CACHE", "MODELSCOPE_CACHE"), str(home / CACHE)),
        "HF_MODULES_CACHE": str(home / "modules"),
        "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "WANDB_MODE": "disabled",
        "RAY_ENABLE_AUTO_CONNECT": "0",  # a stray `.remote()` raises, and starts no cluster
        "CUDA_VISIBLE_DEVICES": "",
        # A fork after torch or the tokenizers have started threads can hang.
        "OMP_NUM_THREADS": "1",
        "TQ_NUM_THREADS": "1",  # or TransferQueue starts them again
        "TOKENIZERS_PARALLELISM": "false",
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        # UTF-8 mode would hide a framework that opens text files in the locale's encoding.
        "PYTHONUTF8": "0",
        **({"LC_ALL": "C.UTF-8"} if sys.platform == "linux" else {}),
    }


class Worker:
    """The subprocess. A request starts it, if it is not running or has died."""

    def __init__(
        self, home: Path, settings: Mapping[str, str], search_path: Sequence[Path] = ()
    ) -> None:
        """A `search_path` takes the place of our own `sys.path`."""
        self._home, self._settings, self._search_path = home, settings, search_path
        self._process: psutil.Popen | None = None
        self._guard: psutil.Popen | None = None
        self._closed = False

    @property
    def alive(self) -> bool:
        return self._process is not None

    def ask(
        self, seconds: float, task: Callable[..., T], *arguments: Any
    ) -> tuple[T | Failure, str]:
        """Run `task(*arguments)` in the worker. Return its answer, and what was printed."""
        process = self._process or self._start()
        with suppress(OSError):  # a dead worker is noticed below
            pickle.dump((task, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
        # Polling the process also notices a death when a child keeps the pipes open.
        with suppress(queue.Empty):
            return _receive(self._answers, seconds, process), self._output()
        if self._closed:
            raise InterruptedError("the run was stopped")
        code = process.poll()
        self.stop()
        if code is None:
            return Failure("hung", f"Timeout: no answer within {seconds:g} s"), self._output()
        return Failure("died", f"ProcessDied: the worker ended with code {code}"), self._output()

    def close(self) -> None:
        self._closed = True
        self.stop()

    def _output(self) -> str:
        with suppress(queue.Empty):
            return _receive(self._outputs, 2).decode("utf-8", "replace").replace("\r\n", "\n")
        return ""

    def _start(self) -> psutil.Popen:
        if self._closed:
            raise InterruptedError("the run was stopped")
        self._home.mkdir(parents=True, exist_ok=True)
        tag, temporary = os.urandom(8).hex(), _short_folder(self._home)
        variables = {**environment(self._home), **self._settings, guard.TAG: tag}
        if temporary:
            variables["TMPDIR"] = temporary
        search_path = [str(Path(entry).absolute()) for entry in self._search_path or sys.path]
        if self._search_path:  # Python looks there as it starts, for sitecustomize
            variables["PYTHONPATH"] = os.pathsep.join(search_path)
        process = self._process = _python(
            _SERVE, search_path, subprocess.PIPE, cwd=self._home, env=variables
        )
        arguments = [guard.__file__, str(process.pid), tag, temporary, *search_path]
        self._guard = _python(_GUARD, arguments, subprocess.DEVNULL)
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outputs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        readers = (
            (_read_answers, process.stdout, self._answers),
            (_read_output, process.stderr, self._outputs),
        )
        for read, pipe, into in readers:
            threading.Thread(target=read, args=(pipe, into), daemon=True).start()
        return process

    def stop(self) -> None:
        """End the process and its children. The next request starts a new one."""
        process, self._process = self._process, None
        its_guard, self._guard = self._guard, None
        if its_guard is not None:
            its_guard.communicate()
        if process is not None:
            with suppress(psutil.Error):
                process.kill()
            with suppress(OSError):
                process.stdin.close()
            process.wait()


def _python(code: str, arguments: list[str], output: int, **options: Any) -> psutil.Popen:
    """Start Python in a group of its own: Ctrl-C must reach us alone, or it reads as a crash."""
    return psutil.Popen(
        [sys.executable, "-c", code, *arguments],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def _short_folder(home: Path) -> str:
    """Make a temporary folder for the worker, if no socket could be made under `home`."""
    if sys.platform != "win32" and len(str(home)) > _LONGEST_TEMPORARY:
        for parent in ("/tmp", "/var/tmp", "/dev/shm"):
            with suppress(OSError):
                return tempfile.mkdtemp(prefix="pixelproof-", dir=parent)
        raise UsageError("the scratch path is too long for a socket; give --scratch a shorter one")
    return ""


def _receive(
    items: "queue.SimpleQueue[T]", seconds: float, sender: psutil.Popen | None = None
) -> T:
    """Take the next item, or raise `queue.Empty` once the time is up or the sender has died.

    Time in which either side was paused, as by SIGSTOP or a sleeping laptop, does not count.
    """
    waited = 0.0
    while waited < seconds and (sender is None or sender.poll() is None):
        start = time.monotonic()
        try:
            item = items.get(timeout=_SLICE)
        except queue.Empty:
            if not (sender and _is_paused(sender)):
                waited += min(time.monotonic() - start, 2 * _SLICE)
        else:
            if not isinstance(item, StillWorking):
                return item
            waited = 0.0
    raise queue.Empty


def _is_paused(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() == psutil.STATUS_STOPPED
    return False


def _read_answers(pipe: IO[bytes], answers: "queue.SimpleQueue[Any]") -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(pipe))


def _read_output(pipe: IO[bytes], outputs: "queue.SimpleQueue[bytes]") -> None:
    pending = b""
    with pipe:
        while chunk := os.read(pipe.fileno(), 65536):
            *finished, pending = (pending[-_KEPT_OUTPUT:] + chunk).split(END_OF_OUTPUT)
            for output in finished:
                outputs.put(output)
    outputs.put(pending)
