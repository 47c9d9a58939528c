"""The network: a machine that has only its loopback.

Trainers bind to every interface to find a free port, and look for their own address with a
datagram socket toward a public one. Both get the loopback. Any other address is refused.
"""

import ipaddress
import socket
import sys
from importlib.util import find_spec
from typing import Any

from pixelproof.api.errors import OUR_LIMIT

_EVERY_INTERFACE = ("", "0.0.0.0", "::", "*")
_SENDING = ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKING_UP = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_bind, _connect = socket.socket.bind, socket.socket.connect


def check_host(host: str | bytes | None) -> None:
    """Raise unless the host is this machine's loopback."""
    name = host.decode() if isinstance(host, bytes) else host
    try:
        is_local = name in (None, "localhost") or ipaddress.ip_address(str(name)).is_loopback
    except ValueError:
        is_local = False
    if not is_local:
        raise PermissionError(f"{OUR_LIMIT}a network with more than the loopback, such as {name!r}")


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _SENDING and isinstance(args[1], tuple):  # any other address is a local file
        check_host(args[1][0])
    elif event in _LOOKING_UP:
        check_host(args[0])


def _on_loopback(own: socket.socket, address: tuple[Any, ...]) -> tuple[Any, ...]:
    return ("::1" if own.family == socket.AF_INET6 else "127.0.0.1", *address[1:])


def _bind_locally(own: socket.socket, address: Any) -> None:
    is_wide = isinstance(address, tuple) and address[0] in _EVERY_INTERFACE
    _bind(own, _on_loopback(own, address) if is_wide else address)


def _connect_locally(own: socket.socket, address: Any) -> None:
    is_probe = isinstance(address, tuple) and own.type == socket.SOCK_DGRAM
    if isinstance(address, tuple) and not is_probe:
        check_host(address[0])  # the audit comes only after the name was looked up
    _connect(own, _on_loopback(own, address) if is_probe else address)


def _confine_zeromq() -> None:
    """ZeroMQ opens its sockets in C, unseen by Python's audit."""
    import zmq

    def confined(method: Any) -> Any:
        def call(own: Any, address: str) -> Any:
            if address.startswith("ipc://"):  # a file in /tmp; here both ends are in one process
                return method(own, address.replace("ipc", "inproc", 1))
            if address.startswith("tcp://"):
                host, _, port = address.removeprefix("tcp://").rpartition(":")
                if host.strip("[]") in _EVERY_INTERFACE:
                    return method(own, f"tcp://127.0.0.1:{port}")
                check_host(host.strip("[]"))
            return method(own, address)

        return call

    zmq.Socket.bind, zmq.Socket.connect = confined(zmq.Socket.bind), confined(zmq.Socket.connect)


def install() -> None:
    sys.addaudithook(_audit)
    socket.socket.bind = _bind_locally  # type: ignore[method-assign,assignment]
    socket.socket.connect = _connect_locally  # type: ignore[method-assign,assignment]
    if find_spec("zmq"):
        _confine_zeromq()
