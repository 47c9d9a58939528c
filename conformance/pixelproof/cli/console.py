"""How the program behaves towards its terminal, its pipes and its signals."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

# A closed pipe, on POSIX and on Windows, and a terminal that has hung up.
_NOBODY_READS = (errno.EPIPE, errno.EINVAL, errno.EIO)
_ENDINGS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]


class _Unread:
    """An output stream that outlives its reader, so that the run still ends with its reports."""

    def __init__(self, stream: TextIO | None, *, matters: bool) -> None:
        # A stream that the caller has closed is None.
        self._stream = stream or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
        self._matters = matters

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if self._matters and error.errno not in _NOBODY_READS:
                raise


def show_every_character() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a cp1252 console cannot show every name
            stream.reconfigure(errors="backslashreplace")


def survive_the_caller() -> None:
    """Let a cancelled job or a closed terminal clean up and report, as Ctrl-C does."""
    sys.stdout, sys.stderr = _Unread(sys.stdout, matters=True), _Unread(sys.stderr, matters=False)
    for number in _ENDINGS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt_once)


def _interrupt_once(*_: object) -> None:
    for number in _ENDINGS:  # they often come in twos, and the second would corrupt the reports
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
