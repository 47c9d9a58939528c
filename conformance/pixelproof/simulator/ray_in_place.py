"""Ray, for a call that only makes actors and awaits their methods: each one is a plain object."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock


class PlainHandle:
    def __init__(self, instance: Any) -> None:
        self._instance = instance

    def __getattr__(self, name: str) -> Any:
        return SimpleNamespace(remote=getattr(self._instance, name))


@contextmanager
def actors_in_place() -> Iterator[None]:
    from ray.actor import ray_option_utils

    def remote(cls: type) -> Any:
        def options(**given: Any) -> Any:
            ray_option_utils.validate_actor_options(given, in_options=True)
            return SimpleNamespace(remote=lambda *args, **kwargs: PlainHandle(cls(*args, **kwargs)))

        return SimpleNamespace(options=options, remote=options().remote)

    node = {"NodeID": "0" * 56, "Alive": True, "Resources": {"CPU": 1}}
    with mock.patch("ray.remote", remote), mock.patch("ray.nodes", lambda: [node]):
        yield
