"""The inference engine in VERL's registries. It takes vLLM's name, so VERL treats it as vLLM."""

from collections.abc import Iterable
from typing import Any

import ray
from verl.workers.rollout import base, replica

from pixelproof.stand_ins.verl_server import Server


class WeightReceiver(base.BaseRollout):  # type: ignore[misc]
    """The engine's side of a training rank."""

    async def update_weights(self, weights: Iterable[Any], **_: Any) -> None:
        list(weights)  # the ranks gather each tensor as it is asked for

    async def resume(self, *_: Any, **__: Any) -> None:
        """There is no memory to take back."""

    release = resume


class Replica(replica.RolloutReplica):  # type: ignore[misc]
    address = ""  # of the HTTP server, where agents use one

    async def launch_servers(self) -> None:
        self._server_handle = ray.remote(Server).remote()
        self._server_address = self.address or f"127.0.0.1:{self.replica_rank}"
        self.servers = [self._server_handle]


def install() -> None:
    replica.RolloutReplicaRegistry.register("vllm", lambda: Replica)
    base._ROLLOUT_REGISTRY["vllm", "async"] = f"{__name__}.{WeightReceiver.__name__}"
