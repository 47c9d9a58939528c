"""The network guard: a process that has it reaches only this machine's loopback.

Trainers bind to every interface to find a free port, and look for their own address with a
datagram socket toward a public one. Both get the loopback. Any other address is refused.
"""

import ipaddress
import os
import socket
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pixelproof.api.errors import OUR_LIMIT

_EVERY_INTERFACE = ("", "0.0.0.0", "::", "*")
_SENDING = ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKING_UP = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_bind, _connect = socket.socket.bind, socket.socket.connect
_own_servers: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _our_limit(host: str) -> None:
    raise PermissionError(f"{OUR_LIMIT}a network with more than the loopback, such as {host!r}")


@dataclass
class _Rules:
    refuse: Callable[[str], None] = _our_limit
    own_servers_only: bool = False


_RULES = _Rules()


def keep_local(
    refuse: Callable[[str], None] = _our_limit, *, own_servers_only: bool = False
) -> None:
    """Call `refuse` with each host that is out of bounds. If it returns, the call goes on.

    A user's code may name a server on this machine, by a port or by a Unix socket.
    `own_servers_only` keeps it from those too.
    """
    _RULES.refuse, _RULES.own_servers_only = refuse, own_servers_only
    _install()


@contextmanager
def refusing(refuse: Callable[[str], None]) -> Iterator[None]:
    """Refuse in another way for a while."""
    usual, _RULES.refuse = _RULES.refuse, refuse
    try:
        yield
    finally:
        _RULES.refuse = usual


def check_host(host: str | bytes | None) -> None:
    """Refuse any host but this machine's loopback."""
    name = host.decode() if isinstance(host, bytes) else host
    try:
        is_local = name in (None, "localhost") or ipaddress.ip_address(str(name)).is_loopback
    except ValueError:
        is_local = False
    if not is_local:
        _RULES.refuse(str(name))


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LOOKING_UP:
        check_host(args[0])
    elif event in _SENDING and isinstance(args[1], tuple):
        check_host(args[1][0])
        if event == "socket.connect" and _RULES.own_servers_only and not _is_own(*args):
            _RULES.refuse(args[1][0])
    elif event in _SENDING and args[1] and _RULES.own_servers_only:
        # multiprocessing has its sockets in the temporary folder, which is the worker's own.
        path = Path(os.path.abspath(os.fsdecode(args[1])))  # noqa: PTH100 - may start with a NUL
        if not path.is_relative_to(tempfile.gettempdir()):
            _RULES.refuse(str(path))


def _is_own(client: socket.socket, address: tuple[Any, ...]) -> bool:
    if client.type == socket.SOCK_DGRAM:  # connecting sends nothing
        return True
    for server in list(_own_servers):
        with suppress(OSError):  # it may be closed by now
            if server.getsockname()[:2] == address[:2]:
                return True
    return False


def _on_loopback(own: socket.socket, address: tuple[Any, ...]) -> tuple[Any, ...]:
    return ("::1" if own.family == socket.AF_INET6 else "127.0.0.1", *address[1:])


def _bind_locally(own: socket.socket, address: Any) -> None:
    is_wide = isinstance(address, tuple) and address[0] in _EVERY_INTERFACE
    _bind(own, _on_loopback(own, address) if is_wide else address)
    _own_servers.add(own)


def _connect_locally(own: socket.socket, address: Any) -> None:
    is_probe = isinstance(address, tuple) and own.type == socket.SOCK_DGRAM
    if isinstance(address, tuple) and not is_probe:
        check_host(address[0])  # the audit comes only after the name was looked up
    _connect(own, _on_loopback(own, address) if is_probe else address)


def _confined(address: str) -> str:
    """Return the address that a socket of ZeroMQ gets in place of this one."""
    if address.startswith("ipc://"):  # a file in /tmp; here both ends are in one process
        return address.replace("ipc", "inproc", 1)
    if address.startswith("tcp://"):
        host, _, port = address.removeprefix("tcp://").rpartition(":")
        if host.strip("[]") in _EVERY_INTERFACE:
            return f"tcp://127.0.0.1:{port}"
        check_host(host.strip("[]"))
    return address


def _confine_zeromq() -> None:
    """ZeroMQ opens its sockets in C, unseen by Python's audit."""
    import zmq

    bind, connect, close = zmq.Socket.bind, zmq.Socket.connect, zmq.Socket.close
    files: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    def bind_confined(own: Any, address: str) -> Any:
        bound = bind(own, _confined(address))
        if address.startswith("ipc://"):
            files[own] = address
        return bound

    def close_and_free(own: Any, linger: int | None = None) -> None:
        """A file's address is free as soon as it is closed, and one in memory only later."""
        if own in files:
            own.unbind(_confined(files.pop(own)))
        close(own, linger)

    zmq.Socket.bind, zmq.Socket.close = bind_confined, close_and_free
    zmq.Socket.connect = lambda own, address: connect(own, _confined(address))


@cache
def _install() -> None:
    sys.addaudithook(_audit)
    socket.socket.bind = _bind_locally  # type: ignore[method-assign,assignment]
    socket.socket.connect = _connect_locally  # type: ignore[method-assign,assignment]
    if find_spec("zmq"):
        _confine_zeromq()
