"""VERL's training ranks, for a job that ends with its rollouts: they load no weights."""

from typing import Any

from verl.checkpoint_engine import CheckpointEngineManager
from verl.single_controller.ray import RayWorkerGroup


def _nothing(*_: Any, **__: Any) -> None:
    """Stand for a call that moves weights."""


def _start(group: Any, *_: Any, **__: Any) -> None:
    group._workers, group._world_size = [None], 1
    group.init_model = _nothing


def install() -> None:
    RayWorkerGroup.__init__ = _start
    RayWorkerGroup.spawn = lambda group, prefix_set: dict.fromkeys(prefix_set, group)
    for name in ("__init__", "update_weights", "sleep_replicas"):
        setattr(CheckpointEngineManager, name, _nothing)
