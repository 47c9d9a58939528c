"""NCCL between the trainer and inference servers that have GPUs of their own."""

import asyncio
import queue
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Any

from verl.checkpoint_engine import CheckpointEngine, CheckpointEngineRegistry

_on_the_way: defaultdict[int, queue.SimpleQueue[Any]] = defaultdict(queue.SimpleQueue)  # by rank


class WeightTransfer(CheckpointEngine):  # type: ignore[misc]
    """The first training rank has the rank 0, and broadcasts to the servers, from rank 1 on."""

    def __init__(self, bucket_size: int, is_master: bool = False, **_: Any) -> None:
        self._rank, self._world_size = -1, 0

    @classmethod
    def build_topology(cls, trainers: int, servers: int, metadata: Any) -> tuple[Any, Any]:
        def topology(ranks: list[int]) -> dict[str, list[int]]:
            return {"rank": ranks, "world_size": [servers + 1] * len(ranks)}

        return topology([0] + [-1] * (trainers - 1)), topology(list(range(1, servers + 1)))

    def init_process_group(self, rank: int, world_size: int) -> None:
        self._rank, self._world_size = rank, world_size

    def prepare(self) -> None:
        """There is no buffer to make, or to free."""

    finalize = prepare

    async def send_weights(self, weights: Iterable[Any], global_steps: int | None = None) -> None:
        # Each rank must go through them, since that gathers their shards.
        copies = [(name, weight.detach().clone()) for name, weight in weights]
        for server in range(1, self._world_size) if self._rank == 0 else ():
            _on_the_way[server].put(copies)

    async def receive_weights(self, global_steps: int | None = None) -> AsyncIterator[Any]:
        for named_weight in await asyncio.to_thread(_on_the_way[self._rank].get):
            yield named_weight


def install() -> None:
    CheckpointEngineRegistry.register("nccl")(WeightTransfer)
