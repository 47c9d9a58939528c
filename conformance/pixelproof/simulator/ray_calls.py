"""What `ray.remote` makes: actors and tasks on threads. Ray's own code checks their options."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from operator import attrgetter
from typing import Any

import ray
from ray.actor import ray_option_utils
from ray.runtime_env import RuntimeEnv

from pixelproof.api.errors import lacks
from pixelproof.simulator import actors
from pixelproof.simulator.actors import Actor, ByReference, ObjectRef
from pixelproof.simulator.ray_node import check_placement, release_gpus, take_gpus

RayOptions = dict[str, Any]
_RAYS_HANDLE, _RAYS_METHOD = ray.actor.ActorHandle, ray.actor.ActorMethod
# Ray adds these to each actor.
_BUILT_IN: dict[str, Callable[..., Any]] = {
    "__ray_call__": lambda instance, function, *args, **kwargs: function(instance, *args, **kwargs),
    "__ray_ready__": lambda instance: True,
    "__ray_terminate__": lambda instance: kill(current_handle()),
}


@dataclass
class Cluster:
    """What `ray.init` was told, and the actors that have a name."""

    is_started: bool = False
    namespace: str = "default"
    runtime_env: RayOptions = field(default_factory=dict)
    named: dict[tuple[str, str], "ActorHandle"] = field(
        default_factory=dict
    )  # by namespace and name


CLUSTER = Cluster()


class ActorHandle(ByReference):
    """Stands for Ray's ActorHandle."""

    def __init__(self, cls: type, arguments: actors.Pickled, options: RayOptions) -> None:
        self._options, self._actor_id = options, ray.ActorID(os.urandom(16))
        threads = options.get("max_concurrency") or 1
        threads += sum((options.get("concurrency_groups") or {}).values())
        local = {"handle": self, "gpus": take_gpus(self._actor_id, cls.__name__, options)}
        self._actor = Actor(cls, arguments, _variables(options), threads, local)

    def __getattr__(self, name: str) -> "Method":
        method = getattr(self._actor.cls, name, None) if name != "_actor" else None
        if name in _BUILT_IN or (inspect.isroutine(method) and not _is_pythons(name)):
            return Method(self._actor, name, {})
        if not _is_pythons(name) and (hasattr(_RAYS_HANDLE, name) or name.startswith("_ray_")):
            raise lacks(f"Ray's ActorHandle.{name}")
        raise AttributeError(f"'ActorHandle' object has no attribute {name!r}")


def _is_pythons(name: str) -> bool:
    return name.startswith("__") and name != "__call__"


def current_handle() -> ActorHandle:
    actor = actors.CURRENT.get()
    if actor is None or "handle" not in actor.local:
        raise RuntimeError("This method is only available in an actor.")
    return actor.local["handle"]


class Method:
    """Stands for Ray's ActorMethod."""

    def __init__(self, actor: Actor, name: str, options: RayOptions) -> None:
        self._actor, self._name, self._options = actor, name, options

    def options(self, **options: Any) -> "Method":
        inspect.signature(_RAYS_METHOD._remote).bind(self, **options)
        return Method(self._actor, self._name, options)

    def bind(self, *_: Any, **__: Any) -> None:
        raise lacks("Ray's graphs of calls")

    def remote(self, *args: Any, **kwargs: Any) -> Any:
        arguments = actors.pickled((args, kwargs))
        if built_in := _BUILT_IN.get(self._name):
            return self._actor.send(partial(partial, built_in), arguments)
        method = getattr(self._actor.cls, self._name)
        _signature_of(self._actor.cls, self._name).bind(*args, **kwargs)
        declared = {"num_returns": getattr(method, "__ray_num_returns__", None)}
        count = _count_of_results(method, declared | self._options)
        return _as_results(self._actor.send(attrgetter(self._name), arguments), count)


@cache
def _signature_of(cls: type, name: str) -> inspect.Signature:
    """Return what a method takes, less `self`. Ray checks that before it sends a call."""
    is_bound = isinstance(inspect.getattr_static(cls, name), staticmethod | classmethod)
    method = inspect.unwrap(getattr(cls, name))
    return inspect.signature(method if is_bound else partial(method, None))


def _count_of_results(function: Any, options: RayOptions) -> int:
    count = options.get("num_returns")
    is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if is_generator:
        raise lacks("Ray's streams of results")
    if not isinstance(count, int | None) or (count or 0) < 0:
        raise ValueError(f"num_returns={count!r} does not fit a function that is no generator")
    return 1 if count is None else count


def _as_results(result: ObjectRef, count: int) -> ObjectRef | list[ObjectRef] | None:
    return result if count == 1 else result.split(count) or None


def _variables(options: RayOptions) -> dict[str, str]:
    return RuntimeEnv(**options.get("runtime_env") or {}).env_vars()


class Remote:
    """Stands for Ray's ActorClass and RemoteFunction."""

    def __init__(self, target: Any, options: RayOptions) -> None:
        self.__ray_actor_class__, self._options = target, options

    # Ray's class derives from the user's, and frameworks look up its methods.
    def __getattr__(self, name: str) -> Any:
        if name == "__ray_actor_class__":  # while it is unpickled
            raise AttributeError(name)
        if name == "bind" and not hasattr(self.__ray_actor_class__, name):
            raise lacks("Ray's graphs of calls")
        return getattr(self.__ray_actor_class__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__ray_actor_class__)

    def options(self, **options: Any) -> "Remote":
        _check_options(self.__ray_actor_class__, options, in_options=True)
        return Remote(self.__ray_actor_class__, self._options | options)

    def remote(self, *args: Any, **kwargs: Any) -> Any:
        target, options = self.__ray_actor_class__, self._options
        check_placement(target.__name__, options)
        arguments = actors.pickled((args, kwargs))
        if isinstance(target, type):
            return _new_actor(target, arguments, options)
        inspect.signature(target).bind(*args, **kwargs)
        count = _count_of_results(target, options)
        take_gpus(target, target.__name__, options)
        release_gpus(target)  # tasks end, and so only wait for each other
        return _as_results(actors.in_new_actor(target, arguments, _variables(options)), count)


def _new_actor(cls: type, arguments: actors.Pickled, options: RayOptions) -> ActorHandle:
    key = options.get("namespace") or CLUSTER.namespace, options.get("name")
    if key in CLUSTER.named:
        if options.get("get_if_exists"):
            return CLUSTER.named[key]
        raise ValueError(f"The name {key[1]} (namespace={key[0]}) is already taken.")
    if key[1] == "":
        raise ValueError("Actor name cannot be an empty string.")
    handle = ActorHandle(cls, arguments, options)
    if key[1]:
        CLUSTER.named[key[0], key[1]] = handle
    return handle


def _check_options(target: Any, options: RayOptions, *, in_options: bool) -> None:
    if isinstance(target, type):
        ray_option_utils.validate_actor_options(options, in_options=in_options)
    elif callable(target):
        ray_option_utils.validate_task_options(options, in_options=in_options)
    else:
        raise TypeError(
            "The @ray.remote decorator must be applied to either a function or a class."
        )


def remote(target: Any = None, /, **options: Any) -> Any:
    if target is None:
        return partial(remote_with, options)
    if options:
        raise AssertionError("ray.remote takes either a class or a function, or else options")
    return remote_with({}, target)


def remote_with(options: RayOptions, target: Any) -> Remote:
    _check_options(target, options, in_options=False)
    return Remote(target, options)


def get_actor(name: str, namespace: str | None = None) -> ActorHandle:
    if handle := CLUSTER.named.get((namespace or CLUSTER.namespace, name)):
        return handle
    raise ValueError(f"Failed to look up actor with name {name!r}.")


def kill(actor: ActorHandle, *, no_restart: bool = True) -> None:
    if not isinstance(actor, ActorHandle):
        raise ValueError(f"ray.kill() only supported for actors. Got: {type(actor)}.")
    actor._actor.is_dead = True
    release_gpus(actor._actor_id)
    for key, handle in list(CLUSTER.named.items()):
        if handle is actor:
            del CLUSTER.named[key]
