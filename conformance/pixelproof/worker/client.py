"""One long-lived, restartable subprocess, in which a hang or a segfault is only an answer."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil

from pixelproof.model.observation import Failure
from pixelproof.worker.server import END_OF_OUTPUT, kill_tree

T = TypeVar("T")
_KEPT_OUTPUT = 2_000_000  # bytes of one call's output
_START = "import sys; sys.path[:] = sys.argv[2:]; from pixelproof.worker.server import serve; serve(int(sys.argv[1]))"  # noqa: E501
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "no_proxy": "*", "NO_PROXY": "*"}


def environment(home: Path) -> dict[str, str]:
    """Return the variables for a quiet process that keeps all its own files under `home`."""
    temporary = ("TMPDIR", "TEMP", "TMP", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    return {
        **os.environ,
        **dict.fromkeys(temporary, str(home)),
        **dict.fromkeys(("HF_DATASETS_CACHE", "MODELSCOPE_CACHE"), str(home / "cache")),
        "HF_MODULES_CACHE": str(home / "modules"),
        "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "WANDB_MODE": "disabled",
        "CUDA_VISIBLE_DEVICES": "",
        # A fork after torch or the tokenizers have started threads can hang.
        "OMP_NUM_THREADS": "1",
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

    def __init__(self, home: Path, settings: Mapping[str, str]) -> None:
        self._home, self._settings = home, settings
        self._process: psutil.Popen | None = None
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
        deadline = time.monotonic() + seconds
        # Short waits keep Ctrl-C working on Windows, and see a death whose pipes a child holds.
        while time.monotonic() < deadline and process.poll() is None:
            with suppress(queue.Empty):
                return self._answers.get(timeout=0.1), self._output()
        if self._closed:
            raise InterruptedError("the run was stopped")
        code = process.poll()
        self._stop()
        if code is None:
            return Failure("hung", f"Timeout: no answer within {seconds:g} s"), self._output()
        return Failure("died", f"ProcessDied: the worker ended with code {code}"), self._output()

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _output(self) -> str:
        with suppress(queue.Empty):
            return self._outputs.get(timeout=2).decode("utf-8", "replace").replace("\r\n", "\n")
        return ""

    def _start(self) -> psutil.Popen:
        if self._closed:
            raise InterruptedError("the run was stopped")
        self._home.mkdir(parents=True, exist_ok=True)
        search_path = [str(Path(entry).absolute()) for entry in sys.path]
        process = self._process = psutil.Popen(
            [sys.executable, "-c", _START, str(os.getpid()), *search_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self._home,
            env={**environment(self._home), **self._settings},
            # Its own group: Ctrl-C must reach us alone, or it would read as a crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outputs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        readers = (
            (_read_answers, process.stdout, self._answers),
            (_read_output, process.stderr, self._outputs),
        )
        for read, pipe, into in readers:
            threading.Thread(target=read, args=(pipe, into), daemon=True).start()
        return process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            kill_tree(process)
            with suppress(OSError):
                process.stdin.close()
            process.wait()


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
