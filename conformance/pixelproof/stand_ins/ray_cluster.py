"""Ray: a cluster of one node, whose actors are threads of this process.

Only the functions that need a cluster are replaced. Any other one raises, since the worker's
environment forbids Ray to start by itself.
"""

import os
import pkgutil
import sys
from concurrent import futures
from functools import partial
from types import SimpleNamespace
from typing import Any

import ray
from ray import cloudpickle

from pixelproof.stand_ins import actors
from pixelproof.stand_ins.actors import Actor, ByReference, Result

NODE = "0" * 56
RESOURCES = {"CPU": 64.0, "GPU": 8.0}
_named: dict[str, "Handle"] = {}
_started = False


class Handle(ByReference):
    """Stands for Ray's ActorHandle."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> "Method":
        if name.startswith("__") or not hasattr(self._actor.cls, name):
            raise AttributeError(name)
        return Method(self._actor, name)


class Method:
    def __init__(self, actor: Actor, name: str) -> None:
        self._actor, self._name = actor, name

    def options(self, **_: Any) -> "Method":
        return self

    def remote(self, *args: Any, **kwargs: Any) -> Result:
        return self._actor.send(self._name, cloudpickle.dumps((args, kwargs)))


class Remote:
    """What `ray.remote` makes of a class or a function."""

    def __init__(self, target: Any, options: dict[str, Any]) -> None:
        self.__ray_actor_class__, self._options = target, options

    # Ray's class derives from the user's, and frameworks look up its methods.
    def __getattr__(self, name: str) -> Any:
        if name == "__ray_actor_class__":  # while it is unpickled
            raise AttributeError(name)
        return getattr(self.__ray_actor_class__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__ray_actor_class__)

    def options(self, **options: Any) -> "Remote":
        return Remote(self.__ray_actor_class__, self._options | options)

    def remote(self, *args: Any, **kwargs: Any) -> Handle | Result:
        target, arguments = self.__ray_actor_class__, cloudpickle.dumps((args, kwargs))
        if not isinstance(target, type):
            return actors.put(actors.call(target, arguments))
        variables = (self._options.get("runtime_env") or {}).get("env_vars", {})
        handle = Handle(
            Actor(target, arguments, variables, self._options.get("max_concurrency", 1))
        )
        if name := self._options.get("name"):
            _named[name] = handle
        return handle


def remote(target: Any = None, **options: Any) -> Any:
    return Remote(target, options) if target else partial(remote, **options)


def init(runtime_env: dict[str, Any] | None = None, **_: Any) -> None:
    global _started
    _started, settings = True, runtime_env or {}
    os.environ.update(settings.get("env_vars", {}))
    if hook := settings.get("worker_process_setup_hook"):
        (pkgutil.resolve_name(hook) if isinstance(hook, str) else hook)()


def get(results: Any, timeout: float | None = None) -> Any:
    try:
        return actors.get(results, timeout=timeout)
    except futures.TimeoutError as error:
        raise ray.exceptions.GetTimeoutError from error


def wait(
    results: list[Result], num_returns: int = 1, timeout: float | None = None, **_: Any
) -> tuple[list[Result], list[Result]]:
    until = futures.FIRST_COMPLETED if num_returns == 1 else futures.ALL_COMPLETED
    with actors.waiting():
        futures.wait([each.pickled for each in results], timeout, until)
    ready = [each for each in results if each.pickled.done()][:num_returns]
    return ready, [each for each in results if each not in ready]


def get_actor(name: str, namespace: str | None = None) -> Handle:
    if name not in _named:
        raise ValueError(f"there is no actor named {name}")
    return _named[name]


def placement_group(bundles: list[dict[str, float]], *_: Any, **__: Any) -> Any:
    ready = partial(actors.put, None)
    return SimpleNamespace(id=0, bundle_count=len(bundles), bundle_specs=bundles, ready=ready)


def _ignore(*_: Any, **__: Any) -> None:
    """Stand for a function that frees something. All of it ends with the job's process."""


def install() -> None:
    """Replace Ray's functions. Call this before a framework is imported."""
    actors.install()
    node = {"NodeID": NODE, "NodeManagerAddress": "127.0.0.1", "Alive": True}
    context = SimpleNamespace(
        get_node_id=lambda: NODE,
        get_actor_id=_ignore,
        get_task_id=_ignore,
        get_accelerator_ids=lambda: {"GPU": ["0"]},
    )
    ray.remote, ray.init, ray.is_initialized = remote, init, lambda: _started
    ray.get, ray.put, ray.wait, ray.get_actor = get, actors.put, wait, get_actor
    ray.kill = ray.cancel = ray.shutdown = ray.util.remove_placement_group = _ignore
    ray.ObjectRef, ray.actor.ActorHandle, ray.actor.ActorClass = Result, Handle, Remote
    ray.get_runtime_context = lambda: context
    ray.nodes = lambda: [node | {"Resources": RESOURCES}]
    ray.cluster_resources = ray.available_resources = RESOURCES.copy
    ray.util.get_node_ip_address = lambda: "127.0.0.1"
    ray.util.placement_group = placement_group
    sys.modules["ray.util.placement_group"].placement_group = placement_group  # type: ignore[attr-defined]
    ray._private.state.available_resources_per_node = lambda: {NODE: RESOURCES}
    ray._private.state.state.placement_group_table = lambda _: {"bundles_to_node_id": {0: NODE}}
