"""The inference engine in VERL's registries. It takes vLLM's name, so VERL treats it as vLLM."""

import asyncio
from collections.abc import Iterable
from typing import Any

import ray
from verl.workers.rollout import base, replica

from pixelproof.stand_ins.answers import SCRIPT
from pixelproof.stand_ins.clock import LONGEST_SLEEP
from pixelproof.stand_ins.verl_server import Server


class WeightReceiver(base.BaseRollout):  # type: ignore[misc]
    """The engine's side of a training rank."""

    async def update_weights(self, weights: Iterable[Any], **_: Any) -> None:
        list(weights)  # the ranks gather each tensor as it is asked for

    async def resume(self, *_: Any, **__: Any) -> None:
        """There is no memory to take back."""

    release = resume


class ServerWithStraggler(Server):
    """Holds a job's second answer back, as a long one is, until all others have been given.

    In a job of several steps it waits on, so that a trainer has time to go ahead without it.
    """

    def __init__(self) -> None:
        self._requests = 0

    async def generate(self, *args: Any, **kwargs: Any) -> Any:
        self._requests += 1
        is_straggler, seen = self._requests == 2, 0
        while is_straggler and seen != self._requests:
            seen = self._requests
            for _ in range(15 if SCRIPT.has_several_steps else 1):
                await asyncio.sleep(LONGEST_SLEEP)
        return await super().generate(*args, **kwargs)


class Replica(replica.RolloutReplica):  # type: ignore[misc]
    address = ""  # of the HTTP server, where agents use one
    server: type[Server] = ServerWithStraggler

    async def launch_servers(self) -> None:
        self._server_handle = ray.remote(self.server).remote()
        self._server_address = self.address or f"127.0.0.1:{self.replica_rank}"
        self.servers = [self._server_handle]


def install() -> None:
    replica.RolloutReplicaRegistry.register("vllm", lambda: Replica)
    base._ROLLOUT_REGISTRY["vllm", "async"] = f"{__name__}.{WeightReceiver.__name__}"
