"""An inference engine in VERL's registries, for a job that has no training ranks to host vLLM."""

from typing import Any

import ray
from verl.workers.rollout import replica


class IdleServer:
    """A subclass adds `generate`."""

    async def sleep(self, *_: Any, **__: Any) -> None:
        """There is no cache to free, and no request is ever under way."""

    wake_up = abort_all_requests = resume_generation = clear_kv_cache = sleep


def install(server: type[IdleServer]) -> None:
    """Register the server under vLLM's name, so that VERL treats it as vLLM."""

    class Replica(replica.RolloutReplica):  # type: ignore[misc]
        async def launch_servers(self) -> None:
            self._server_handle = ray.remote(server).remote()
            self._server_address = f"127.0.0.1:{self.replica_rank}"
            self.servers = [self._server_handle]

    replica.RolloutReplicaRegistry.register("vllm", lambda: Replica)
