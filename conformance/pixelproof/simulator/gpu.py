"""The GPU: the CPU, with the few functions that trainers call on a device and it lacks."""

from typing import Any

import torch
from torch.distributed.fsdp import _init_utils
from torch.multiprocessing import reductions

from pixelproof.simulator.actors import ByReference

_NOTHING_TO_DO = (
    "empty_cache",
    "ipc_collect",
    "manual_seed",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
)


def _zero(*_: Any, **__: Any) -> int:
    return 0


class _Memory(ByReference):
    """A tensor that one process has shared with another."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def opened(self, *_: Any) -> Any:
        return self.tensor


def _share(tensor: Any) -> tuple[Any, ...]:
    """Stand for CUDA's sharing of memory. A receiver puts its own device among the arguments."""
    return _Memory.opened, (_Memory(tensor), *[None] * 14)


def install() -> None:
    reductions.reduce_tensor = _share
    for name in _NOTHING_TO_DO:
        setattr(torch.cpu, name, _zero)
    torch.cpu.mem_get_info = lambda *_: (1, 1)
    torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor
    # A copy, as from a GPU: FSDP frees the weights that a trainer has taken in this way.
    torch.Tensor.cpu = lambda tensor, *_, **__: tensor.clone()
    # FSDP1 checks here that the weights are on a GPU.
    _init_utils._check_module_states_for_sync_module_states = _zero
