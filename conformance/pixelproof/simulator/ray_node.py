"""Ray's one node: its resources, and the placement groups on it.

Only the GPUs are used up. What would wait for one for ever raises at once.
"""

import importlib
import inspect
import math
from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from pixelproof.simulator import actors

NODE = "0" * 56
ADDRESS = "127.0.0.1"
RESOURCES = {"CPU": 64.0, "GPU": 8.0, "memory": 2.0**40, f"node:{ADDRESS}": 1.0}
GROUPS = importlib.import_module("ray.util.placement_group")  # `ray.util` has a function so named
_RAYS_SIGNATURE = inspect.signature(GROUPS.placement_group)
_tables: dict[Any, dict[str, Any]] = {}  # by the id of a placement group
_bundle_gpus: dict[Any, list[list[int]]] = {}  # the same
_shares: dict[Any, dict[int, float]] = {}  # of each GPU, by the id of the actor that holds them


class PlacementGroup(GROUPS.PlacementGroup):  # type: ignore[name-defined,misc]
    def ready(self) -> actors.ObjectRef:
        return actors.put(self)

    def wait(self, timeout_seconds: float = 30) -> bool:
        return True


def set_gpus(count: int) -> None:
    """Give the node just the GPUs that a job needs, as a user would."""
    RESOURCES["GPU"] = float(count)


def add_gpus(count: int) -> None:
    RESOURCES["GPU"] += count


def nodes() -> list[dict[str, Any]]:
    names = {"NodeManagerAddress": ADDRESS, "NodeName": ADDRESS, "NodeManagerHostname": "localhost"}
    return [{"NodeID": NODE, "Alive": True, "Resources": dict(RESOURCES), "Labels": {}, **names}]


def placement_group(*args: Any, **kwargs: Any) -> PlacementGroup:
    given = _RAYS_SIGNATURE.bind(*args, **kwargs).arguments
    bundles, name = given["bundles"], given.pop("name", "")
    GROUPS.validate_placement_group(**given)
    if name and any(table["name"] == name for table in _tables.values()):
        raise ray.exceptions.RaySystemError(f"A placement group with the name {name!r} exists.")
    kinds = {kind for bundle in bundles for kind in bundle}
    _check_room(
        "a placement group", {k: sum(bundle.get(k, 0) for bundle in bundles) for k in kinds}
    )
    if given.get("strategy") == "STRICT_SPREAD" and bundles[1:]:
        raise _never("a placement group", "a node for each bundle")
    group = PlacementGroup(ray.PlacementGroupID.from_random(), [dict(bundle) for bundle in bundles])
    free = [gpu for gpu in _gpus_outside_groups() if not _share_in_use(gpu)]
    counts = [math.ceil(bundle.get("GPU", 0)) for bundle in bundles]
    if sum(counts) > len(free):
        raise _never("a placement group", f"{sum(counts)} GPUs, and {len(free)} are free")
    _bundle_gpus[group.id] = [[free.pop(0) for _ in range(count)] for count in counts]
    _tables[group.id] = {
        "placement_group_id": group.id.hex(),
        "name": name,
        "bundles": dict(enumerate(group.bundle_specs)),
        "bundles_to_node_id": dict.fromkeys(range(len(bundles)), NODE),
        "strategy": given.get("strategy") or "PACK",
        "state": "CREATED",
    }
    return group


def placement_group_table(placement_group_id: Any = None) -> dict[str, Any]:
    if placement_group_id is None:
        return {key.hex(): table for key, table in _tables.items()}
    return _tables[placement_group_id]


def remove_placement_group(placement_group: PlacementGroup) -> None:
    _tables[placement_group.id].update(name="", state="REMOVED")
    _bundle_gpus.pop(placement_group.id, None)


def resources_of(options: dict[str, Any]) -> dict[str, float]:
    asked = {"CPU": options.get("num_cpus"), "GPU": options.get("num_gpus")}
    return {kind: n for kind, n in (asked | (options.get("resources") or {})).items() if n}


def group_of(options: dict[str, Any]) -> Any:
    return getattr(options.get("scheduling_strategy"), "placement_group", None)


def check_placement(name: str, options: dict[str, Any]) -> None:
    """Raise if Ray could never start an actor or a task with these options."""
    strategy, asked = options.get("scheduling_strategy"), resources_of(options)
    _check_room(name, asked)
    is_pinned = isinstance(strategy, NodeAffinitySchedulingStrategy) and not strategy.soft
    if is_pinned and strategy.node_id != NODE:  # type: ignore[union-attr]
        raise _never(name, "a node that is not there")
    if isinstance(strategy, PlacementGroupSchedulingStrategy) and (group := group_of(options)):
        GROUPS.check_placement_group_index(group, strategy.placement_group_bundle_index)
        GROUPS._validate_resource_shape(group, asked, {}, name)
        if _tables[group.id]["state"] == "REMOVED":
            raise _never(name, "a placement group that was removed")


def take_gpus(holder: object, name: str, options: dict[str, Any]) -> list[int]:
    """Give an actor or a task the GPUs that it asks for, within its bundle if it has one."""
    asked = options.get("num_gpus") or 0
    share, count = min(asked, 1), math.ceil(asked)
    fitting = [gpu for gpu in _gpus_for(options) if _share_in_use(gpu) + share <= 1.001]
    if len(fitting) < count:
        raise _never(name, f"{asked:g} GPUs, which others hold")
    _shares[holder] = dict.fromkeys(fitting[:count], share)
    return fitting[:count]


def release_gpus(holder: object) -> None:
    _shares.pop(holder, None)


def _gpus_for(options: dict[str, Any]) -> Sequence[int]:
    if not (group := group_of(options)):
        return _gpus_outside_groups()
    bundles, index = (
        _bundle_gpus[group.id],
        options["scheduling_strategy"].placement_group_bundle_index,
    )
    return bundles[index] if index >= 0 else [gpu for bundle in bundles for gpu in bundle]


def _gpus_outside_groups() -> list[int]:
    reserved = {gpu for bundles in _bundle_gpus.values() for bundle in bundles for gpu in bundle}
    return [gpu for gpu in range(int(RESOURCES["GPU"])) if gpu not in reserved]


def _share_in_use(gpu: int) -> float:
    return sum(shares.get(gpu, 0) for shares in list(_shares.values()))


def _check_room(name: str, asked: dict[str, float]) -> None:
    for kind, amount in asked.items():
        if amount > RESOURCES.get(kind, 0):
            raise _never(name, f"{amount:g} of the resource {kind}")


def _never(name: str, what: str) -> Exception:
    return RuntimeError(f"{name} asks for {what}; on a cluster of one node it would wait for ever")
