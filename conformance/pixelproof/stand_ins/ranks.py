"""NCCL and torchrun: ranks are actors, joined by the process group of PyTorch's own tests.

That group works among threads, so real FSDP runs over it without a socket.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from ray import cloudpickle
from torch.testing._internal.distributed import multi_threaded_pg as threaded
from torch.utils._pytree import tree_leaves

from pixelproof.stand_ins import actors


def _new_store(*_: Any, **__: Any) -> Any:
    """Make a store in a file: the only kind that opens no socket, and that Windows has too."""
    return dist.FileStore(str(Path(tempfile.mkdtemp(), "store")))


_stores: defaultdict[str, Any] = defaultdict(_new_store)  # by the port that the ranks were told
_init_process_group, _join = dist.init_process_group, threaded.Collective.join
_thread_world, _barrier = threaded.ThreadLocalWorld._get_world, threaded._store_based_barrier
_SYMMETRIC = threaded.AllGather, threaded.AllReduce, threaded.ReduceScatter, threaded.Broadcast


class RanksOutOfStep(RuntimeError):
    """The ranks made different collective calls. NCCL would hang, or mix up their tensors."""


class _Rank:
    def run(self, main: Callable[[], None]) -> None:
        main()


def torchrun(main: Callable[[], None], ranks: int) -> None:
    """Run `main` on each rank, with the variables that torchrun sets."""
    shared = {"WORLD_SIZE": str(ranks), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    results = []
    for rank in map(str, range(ranks)):
        variables = shared | {"RANK": rank, "LOCAL_RANK": rank}
        actor = actors.Actor(_Rank, cloudpickle.dumps(((), {})), variables)
        results.append(actor.send("run", cloudpickle.dumps(((main,), {}))))
    actors.get(results)


def _start_group(*_: Any, **__: Any) -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = _stores[os.environ["MASTER_PORT"]]
    _init_process_group("threaded", rank=rank, world_size=size, store=store)


def _actor_world(worlds: Any) -> Any:
    """Return the process groups of the current actor, which may have several threads."""
    actor = actors.CURRENT.get()
    own = _thread_world(worlds)
    return actor.local.setdefault("world", own) if actor else own


def _join_in_step(collective: Any, rank: int, tensors: Any) -> Any:
    sizes = [each.numel() for each in tree_leaves(tensors) if isinstance(each, torch.Tensor)]
    first = vars(collective).setdefault("sizes", sizes)
    if sizes != first and isinstance(collective._collective, _SYMMETRIC):
        raise RanksOutOfStep(
            f"one rank gave a collective call tensors of sizes {first}, and another {sizes}; "
            "on GPUs the job would hang"
        )
    return _blocking(_join, collective, rank, tensors)


def _blocking(function: Callable[..., Any], *args: Any) -> Any:
    with actors.waiting():
        return function(*args)


class _NoNccl:
    """Stands for a second group, which a framework may make ahead of need."""

    def __init__(self, *_: Any) -> None:
        pass

    def eager_connect_single_device(self, *_: Any) -> None:
        pass


def install() -> None:
    threaded.ThreadLocalWorld._get_world = _actor_world
    if not hasattr(threaded.ThreadLocalWorld, "comms"):  # torch 2.11 reads it all the same
        threaded.ThreadLocalWorld.comms = []
    threaded.Collective.join = _join_in_step
    threaded._store_based_barrier = partial(_blocking, _barrier)
    threaded.ProcessLocalGroup._device_types = [torch.device("cpu")]
    threaded._install_threaded_pg()
    torch._C._distributed_c10d._set_thread_isolation_mode(True)
    dist.init_process_group = _start_group
    dist.ProcessGroupNCCL = _NoNccl
    # A TCPStore listens on every interface, from C++, where `network` cannot stop it.
    dist.TCPStore = _new_store
