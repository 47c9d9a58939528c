"""Ray, for a call that only makes actors: each one is a plain object."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock


@contextmanager
def actors_in_place() -> Iterator[None]:
    def remote(cls: type) -> Any:
        return SimpleNamespace(options=lambda **_: SimpleNamespace(remote=cls))

    node = {"NodeID": "0" * 56, "Alive": True, "Resources": {"CPU": 1}}
    with mock.patch("ray.remote", remote), mock.patch("ray.nodes", lambda: [node]):
        yield
