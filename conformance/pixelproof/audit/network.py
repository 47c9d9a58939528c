"""Keep a worker off the network, however a library reads a reference."""

import re
import socket
import sys
import weakref
from contextlib import suppress
from functools import cache
from typing import Any

_LOCAL_URI = re.compile(r"file:(?:///(?![/\\])|//localhost/|//[a-z]:|/(?![/\\]))", re.I)
# Libraries take a known scheme with any number of slashes. A single letter is a drive.
_URL = re.compile(
    r"(?:https?|s?ftp|s3a?|gc?s|hf|hdfs|abfss?|az|oss|rtsp):|[a-z][a-z0-9+.-]+://", re.I
)
_SHARE = re.compile(r"(?:file:[/\\]*)?[/\\]{2}(?![?.]\\[a-z]:)", re.I)
_LOOPBACK = (None, "127.0.0.1", "::1", "localhost")
REFUSAL = "pixelproof keeps the audit offline without --allow-remote"


def is_remote(reference: str) -> bool:
    """Whether a reference may lead to another machine, however it is written."""
    if reference.startswith("data:"):
        return False
    # A URL parser drops tabs and line ends, and fsspec follows each link of a chain.
    links = re.sub(r"[\t\r\n]", "", reference).split("::")
    return any(_is_remote_link(link.strip()) for link in links)


def _is_remote_link(link: str) -> bool:
    if _LOCAL_URI.match(link):
        return False
    # Elsewhere than on Windows, //a/b is the local /a/b.
    is_share = _SHARE.match(link) and (sys.platform == "win32" or link.lower().startswith("file:"))
    return bool(is_share or _URL.match(link))


@cache
def stay_offline() -> None:
    """Refuse to look up a host, or to connect to anything but this process's own servers."""
    bound: weakref.WeakSet[socket.socket] = weakref.WeakSet()

    def is_own(address: Any) -> bool:
        if not isinstance(address, tuple):  # a Unix socket
            return True
        for server in list(bound):
            with suppress(OSError):  # it may be closed by now
                if server.getsockname()[:2] == address[:2]:
                    return True
        return False

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind":
            with suppress(TypeError):  # a bare _socket.socket has no weak references
                bound.add(arguments[0])
        if event == "socket.getaddrinfo" and arguments[0] not in _LOOPBACK:
            raise PermissionError(REFUSAL)
        if event == "socket.connect" and not is_own(arguments[1]):
            raise PermissionError(REFUSAL)

    sys.addaudithook(refuse)
