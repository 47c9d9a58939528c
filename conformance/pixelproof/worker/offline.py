"""Keep a process off the network, and off this machine's other servers."""

import socket
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

REFUSAL = "pixelproof keeps the audit offline without --allow-remote"
_LOOPBACK = (None, "127.0.0.1", "::1", "localhost")


def _refuse() -> None:
    raise PermissionError(REFUSAL)


@cache
def stay_offline(refuse: Callable[[], None] = _refuse) -> None:
    """Call `refuse` before a host is looked up, or any server but this process's own is asked."""
    bound: weakref.WeakSet[socket.socket] = weakref.WeakSet()

    def is_own(client: socket.socket, address: Any) -> bool:
        if not isinstance(address, tuple):  # a Unix socket
            return True
        if client.type == socket.SOCK_DGRAM:  # trainers find their own address in this way
            return address[0] in _LOOPBACK
        for server in list(bound):
            with suppress(OSError):  # it may be closed by now
                if server.getsockname()[:2] == address[:2]:
                    return True
        return False

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind":
            with suppress(TypeError):  # a bare _socket.socket has no weak references
                bound.add(arguments[0])
        if event == "socket.getaddrinfo" and arguments[0] not in _LOOPBACK:
            refuse()
        if event == "socket.connect" and not is_own(*arguments):
            refuse()

    sys.addaudithook(watch)
