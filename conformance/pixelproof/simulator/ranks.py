"""NCCL and torchrun: ranks are actors, joined by the process group of PyTorch's own tests.

That group works among threads, so real FSDP runs over it without a socket.
"""

import os
import queue
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp._debug_utils import SimpleProfiler
from torch.testing._internal.distributed import multi_threaded_pg as threaded
from torch.utils._pytree import tree_leaves

from pixelproof.api.errors import lacks
from pixelproof.simulator import actors


def _new_store(*_: Any, **__: Any) -> Any:
    """Make a store in a file: the only kind that opens no socket, and that Windows has too."""
    return dist.FileStore(str(Path(tempfile.mkdtemp(), "store")))


_stores: defaultdict[str, Any] = defaultdict(_new_store)  # by the port that the ranks were told
_rank_on: dict[tuple[str, int], int] = {}  # by that port and a GPU
_init_process_group, _join = dist.init_process_group, threaded.Collective.join
_thread_world, _barrier = threaded.ThreadLocalWorld._get_world, threaded._store_based_barrier
_start = threaded.ProcessLocalGroup._start_coll
_set_mesh_state = getattr(DeviceMesh, "__setstate__", None)  # only some releases have one
# By the group, the sender and the receiver.
_post: defaultdict[tuple[str, int, int], Any] = defaultdict(queue.SimpleQueue)
_SYMMETRIC = threaded.AllGather, threaded.AllReduce, threaded.ReduceScatter, threaded.Broadcast


class RanksOutOfStep(RuntimeError):
    """The ranks made different collective calls. NCCL would hang, or mix up their tensors."""


def torchrun(main: Callable[[], None], ranks: int) -> None:
    """Run `main` on each rank, with the variables that torchrun sets."""
    shared = {"WORLD_SIZE": str(ranks), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    results = []
    for rank in map(str, range(ranks)):
        variables = shared | {"RANK": rank, "LOCAL_RANK": rank}
        results.append(actors.in_new_actor(main, actors.pickled(((), {})), variables))
    actors.get(results)


def _start_group(*_: Any, **__: Any) -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    port, actor = os.environ["MASTER_PORT"], actors.CURRENT.get()
    for gpu in actor.local.get("gpus", []) if actor else []:
        if (other := _rank_on.setdefault((port, gpu), rank)) != rank:
            raise RuntimeError(f"ranks {other} and {rank} are on one GPU, which NCCL refuses")
    _init_process_group("threaded", rank=rank, world_size=size, store=_stores[port])


def _actor_world(worlds: Any) -> Any:
    """Return the process groups of the current actor, which may have several threads."""
    actor = actors.CURRENT.get()
    own = _thread_world(worlds)
    return actor.local.setdefault("world", own) if actor else own


def _start_in_step(_: type, collective: Any, group: Any) -> Any:
    """Find the group's running call, or start one. It must be the call that this rank makes."""
    running = _start(collective, group)
    first, own = _kind_of(running._collective), _kind_of(collective)
    if first != own:
        raise _out_of_step(f"one rank called {first}, and another {own}")
    return running


def _kind_of(collective: Any) -> str:
    settings = (
        f"{name}={getattr(setting, 'op', setting)}" for name, setting in vars(collective).items()
    )
    return f"{type(collective).__name__}({', '.join(settings)})"


def _join_in_step(collective: Any, rank: int, tensors: Any) -> Any:
    own = _sizes_and_types(tensors)
    first = vars(collective).setdefault("tensors", own)
    if own != first and isinstance(collective._collective, _SYMMETRIC):
        raise _out_of_step(f"one rank gave a collective call tensors of {first}, and another {own}")
    return _blocking(_join, collective, rank, tensors)


def _sizes_and_types(tensors: Any) -> str:
    leaves = (leaf for leaf in tree_leaves(tensors) if isinstance(leaf, torch.Tensor))
    return ", ".join(
        f"{leave.numel()} {str(leave.dtype).removeprefix('torch.')}" for leave in leaves
    )


def _out_of_step(problem: str) -> RanksOutOfStep:
    return RanksOutOfStep(f"{problem}; on GPUs the job would hang")


def _send(group: Any, tensors: list[Any], destination: int, tag: int) -> Any:
    _post[group.pg_name, group.rank(), destination].put([tensor.clone() for tensor in tensors])
    return threaded.ret_work(tensors)


class _Receiving(dist.Work):  # type: ignore[misc]
    def __init__(self, group: Any, tensors: list[Any], source: int, tag: int) -> None:
        super().__init__()
        self._tensors, self._post = tensors, _post[group.pg_name, source, group.rank()]

    def wait(self, timeout: object = None) -> bool:
        sent = _blocking(self._post.get)
        given, due = _sizes_and_types(sent), _sizes_and_types(self._tensors)
        if given != due:
            raise _out_of_step(f"one rank sent tensors of {given}, and another expected {due}")
        for tensor, values in zip(self._tensors, sent, strict=True):
            tensor.detach().copy_(values.reshape(tensor.shape))
        return True


def _reduce(group: Any, tensors: list[Any], options: Any) -> Any:
    is_root = group.rank() == options.rootRank
    return group.allreduce(tensors if is_root else [tensor.clone() for tensor in tensors], options)


def _lacking(name: str) -> Callable[..., None]:
    def call(*_: Any, **__: Any) -> None:
        raise lacks(f"the process group's {name}")

    return call


def _blocking(function: Callable[..., Any], *args: Any) -> Any:
    with actors.waiting():
        return function(*args)


class _NoNccl:
    """Stands for a second group, which a framework may make ahead of need."""

    def __init__(self, *_: Any) -> None:
        pass

    def eager_connect_single_device(self, *_: Any) -> None:
        pass


def _restore_mesh(mesh: Any, state: dict[str, Any]) -> None:
    """Among threads a mesh knows its own. One from a checkpoint must get that of its reader."""
    state = state | {"_thread_id": threading.get_ident(), "_hash": None}
    if _set_mesh_state:
        _set_mesh_state(mesh, state)
    else:
        vars(mesh).update(state)


def install() -> None:
    DeviceMesh.__setstate__ = _restore_mesh
    SimpleProfiler.profile = lambda *_: nullcontext()  # it allows one user in a process
    threaded.ThreadLocalWorld._get_world = _actor_world
    if not hasattr(threaded.ThreadLocalWorld, "comms"):  # torch 2.11 reads it all the same
        threaded.ThreadLocalWorld.comms = []
    threaded.Collective.join = _join_in_step
    threaded._store_based_barrier = partial(_blocking, _barrier)
    group = threaded.ProcessLocalGroup
    group._device_types, group._start_coll = [torch.device("cpu")], classmethod(_start_in_step)
    group.send, group.reduce = _send, _reduce
    group.recv = lambda *arguments: _Receiving(*arguments)
    for name in ("recv_anysource", "allgather_coalesced", "monitored_barrier"):
        setattr(group, name, _lacking(name))
    threaded._install_threaded_pg()
    torch._C._distributed_c10d._set_thread_isolation_mode(True)
    dist.init_process_group = _start_group
    dist.ProcessGroupNCCL = _NoNccl
    # A TCPStore listens on every interface, from C++, where `network` cannot stop it.
    dist.TCPStore = _new_store
