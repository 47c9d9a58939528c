"""Ray: a cluster of one node, whose actors are threads of this process.

Only the functions that need a cluster are replaced. Any other one that needs it is our limit.
"""

import inspect
import os
import time
from concurrent import futures
from importlib import import_module
from typing import Any, NoReturn

import ray
from ray.runtime_env import RuntimeEnv

from pixelproof.api.errors import lacks
from pixelproof.simulator import actors, ray_calls, ray_node
from pixelproof.simulator.actors import ObjectRef
from pixelproof.simulator.ray_calls import CLUSTER
from pixelproof.simulator.ray_node import ADDRESS, GROUPS, NODE, RESOURCES

_RAYS_CONTEXT = ray.runtime_context.RuntimeContext
_OPTIONS_OF_INIT = inspect.signature(ray.init).parameters
_JOB = os.urandom(4).hex()  # frameworks name files after it


def init(address: str | None = None, **options: Any) -> None:
    if unknown := [name for name in options if name not in _OPTIONS_OF_INIT and name[0] != "_"]:
        raise RuntimeError(f"Unknown keyword argument(s): {', '.join(unknown)}")
    if CLUSTER.is_started:
        if options.get("ignore_reinit_error"):
            return
        raise RuntimeError("Maybe you called ray.init twice by accident?")
    settings = dict(options.get("runtime_env") or {})
    hook = settings.pop("worker_process_setup_hook", None)
    CLUSTER.is_started, CLUSTER.runtime_env = True, RuntimeEnv(**settings)
    CLUSTER.namespace = options.get("namespace") or CLUSTER.namespace
    os.environ.update(settings.get("env_vars") or {})
    if isinstance(hook, str):
        module, _, name = hook.rpartition(".")
        hook = getattr(import_module(module), name)
    if hook:
        hook()


def shutdown(_exiting_interpreter: bool = False) -> None:
    CLUSTER.is_started = False


def put(value: Any) -> ObjectRef:
    if isinstance(value, ObjectRef):
        raise TypeError("Calling 'put' on an ray.ObjectRef is not allowed.")
    return actors.put(value)


def get(object_refs: Any, *, timeout: float | None = None) -> Any:
    if isinstance(object_refs, ObjectRef):
        return get([object_refs], timeout=timeout)[0]
    if not isinstance(object_refs, list):
        raise ValueError(f"ray.get takes an ObjectRef or a list of them, not {type(object_refs)}")
    _check_results(object_refs)
    try:
        return actors.get(object_refs, timeout)
    except futures.TimeoutError:
        raise ray.exceptions.GetTimeoutError("Get timed out.") from None


def wait(
    ray_waitables: list[ObjectRef],
    *,
    num_returns: int = 1,
    timeout: float | None = None,
    fetch_local: bool = True,
) -> tuple[list[ObjectRef], list[ObjectRef]]:
    if not isinstance(ray_waitables, list):
        raise TypeError(f"wait() expected a list of ray.ObjectRef, got {type(ray_waitables)}")
    _check_results(ray_waitables)
    if len(set(ray_waitables)) < len(ray_waitables):
        raise ValueError("Wait requires a list of unique ray_waitables.")
    if ray_waitables and not 0 < num_returns <= len(ray_waitables):
        raise ValueError(f"num_returns={num_returns} does not fit {len(ray_waitables)} results")
    deadline = None if timeout is None else time.monotonic() + timeout
    pending = {ref.coming for ref in ray_waitables}
    while pending and len(ray_waitables) - len(pending) < num_returns:
        left = None if deadline is None else max(deadline - time.monotonic(), 0)
        with actors.waiting():
            done, pending = futures.wait(pending, left, futures.FIRST_COMPLETED)
        if not done:
            break
    ready = [ref for ref in ray_waitables if ref.coming.done()][:num_returns]
    return ready, [ref for ref in ray_waitables if ref not in ready]


def cancel(ray_waitable: ObjectRef, *, force: bool = False, recursive: bool = True) -> None:
    _check_results([ray_waitable])
    ray_waitable.coming.cancel()


def _check_results(values: list[Any]) -> None:
    for value in values:
        if not isinstance(value, ObjectRef):
            raise TypeError(f"Ray expected an ObjectRef, and got {type(value)}")


class RuntimeContext:
    """Stands for what `ray.get_runtime_context()` returns."""

    was_current_actor_reconstructed = False

    def __init__(self) -> None:
        actor = actors.CURRENT.get()
        self._handle = actor.local.get("handle") if actor else None
        self._gpus = actor.local.get("gpus", []) if actor else []
        self._options = self._handle._options if self._handle else {}
        self._worker = f"{id(actor):056x}"
        self.namespace = CLUSTER.namespace
        self.runtime_env = {**CLUSTER.runtime_env, **(self._options.get("runtime_env") or {})}

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(_RAYS_CONTEXT, name):
            raise lacks(f"Ray's RuntimeContext.{name}")
        raise AttributeError(f"'RuntimeContext' object has no attribute {name!r}")

    @property
    def current_actor(self) -> ray_calls.ActorHandle:
        return ray_calls.current_handle()

    def get_job_id(self) -> str:
        return _JOB

    def get_node_id(self) -> str:
        return NODE

    def get_worker_id(self) -> str:
        return self._worker

    def get_task_id(self) -> str | None:
        return self._worker[-48:] if actors.CURRENT.get() else None

    def get_actor_id(self) -> str | None:
        return self._handle._actor_id.hex() if self._handle else None

    def get_actor_name(self) -> str | None:
        return (self._options.get("name") or "") if self._handle else None

    def get_placement_group_id(self) -> str | None:
        group = ray_node.group_of(self._options)
        return group.id.hex() if group else None

    def get_assigned_resources(self) -> dict[str, float]:
        return ray_node.resources_of(self._options)

    def get_accelerator_ids(self) -> dict[str, list[str]]:
        return {"GPU": list(map(str, self._gpus))}

    def get_node_labels(self) -> dict[str, str]:
        return {}


def list_named_actors(all_namespaces: bool = False) -> list[Any]:
    if all_namespaces:
        return [{"name": name, "namespace": space} for space, name in CLUSTER.named]
    return [name for space, name in CLUSTER.named if space == CLUSTER.namespace]


def _needs_a_cluster(*_: Any, **__: Any) -> NoReturn:
    raise lacks(f"the part of Ray that has `{inspect.stack(0)[1].function}`")


def install() -> None:
    """Replace Ray's functions. Call this before a framework is imported."""
    actors.install()
    state = ray._private.state
    ray.init, ray.shutdown, ray.is_initialized = init, shutdown, lambda: CLUSTER.is_started
    ray.remote, ray.get_actor, ray.kill = ray_calls.remote, ray_calls.get_actor, ray_calls.kill
    ray.get, ray.put, ray.wait, ray.cancel = get, put, wait, cancel
    ray.ObjectRef = ObjectRef
    ray.actor.ActorHandle, ray.actor.ActorClass = ray_calls.ActorHandle, ray_calls.Remote
    ray.get_runtime_context = ray.runtime_context.get_runtime_context = RuntimeContext
    ray.get_gpu_ids = lambda: list(map(int, RuntimeContext().get_accelerator_ids()["GPU"]))
    ray.nodes = ray_node.nodes
    ray.cluster_resources = ray.available_resources = RESOURCES.copy
    state.available_resources_per_node = lambda: {NODE: dict(RESOURCES)}
    state.total_resources_per_node = state.available_resources_per_node
    state.state.placement_group_table = ray_node.placement_group_table
    ray.util.get_node_ip_address = lambda: ADDRESS
    ray.util.list_named_actors = list_named_actors
    for module in (ray.util, GROUPS):
        vars(module).update(
            placement_group=ray_node.placement_group,
            placement_group_table=lambda group=None: ray_node.placement_group_table(
                group and group.id
            ),
            remove_placement_group=ray_node.remove_placement_group,
            get_current_placement_group=lambda: ray_node.group_of(RuntimeContext()._options),
        )
    # Every other way to a cluster starts with one of these.
    ray._private.worker.Worker.check_connected = _needs_a_cluster
    ray._private.services.canonicalize_bootstrap_address_or_die = _needs_a_cluster
    state.GlobalState._connect_and_get_accessor = _needs_a_cluster
    state.GlobalState._check_connected = _needs_a_cluster
