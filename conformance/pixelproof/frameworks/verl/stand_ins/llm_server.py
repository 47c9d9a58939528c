"""VERL's inference server, where no training rank can host vLLM. A job runs the real one.

The agent-loop surfaces call it in place of VERL's client. A rehearsal registers it as an engine.
"""

from itertools import groupby
from typing import Any

from pixelproof.processors.chat import IMAGE_PAD, VIDEO_PAD
from pixelproof.simulator.vllm_requests import answer_ids, request_of


class LlmServer:
    async def generate(
        self,
        request_id: str,
        *,
        prompt_ids: list[int],
        sampling_params: dict[str, Any],
        image_data: Any = None,
        video_data: Any = None,
        mm_processor_kwargs: dict[str, Any] | None = None,
        **_: Any,
    ) -> Any:
        from verl.workers.rollout.replica import TokenOutput

        media = {"image": image_data, "video": video_data}
        # A missing placeholder is left to the tokens law: an exception would pass for a refusal.
        request = request_of(_collapsed(prompt_ids), media, mm_processor_kwargs or {})
        if video_data:  # whether its steps become one placeholder is up to the real server
            request = request._replace(stray_placeholders=0)
        ids = answer_ids(request)
        log_probs = [0.0] * len(ids) if sampling_params.get("logprobs") else None
        return TokenOutput(token_ids=ids, log_probs=log_probs, extra_fields={"global_steps": 0})

    async def sleep(self, *_: Any, **__: Any) -> None:
        """There is no cache to free, and no request is ever under way."""

    wake_up = abort_all_requests = resume_generation = clear_kv_cache = sleep


def register(server: type[LlmServer]) -> None:
    """Put a server into VERL's registry under vLLM's name, so that VERL treats it as vLLM."""
    import ray
    from verl.workers.rollout import replica

    class Replica(replica.RolloutReplica):  # type: ignore[misc]
        async def launch_servers(self) -> None:
            self._server_handle = ray.remote(server).remote()
            self._server_address = f"127.0.0.1:{self.replica_rank}"
            self.servers = [self._server_handle]

    replica.RolloutReplicaRegistry.register("vllm", lambda: Replica)


def _collapsed(ids: list[int]) -> list[int]:
    """Leave one of each run of placeholders, as VERL's server does."""
    runs = ([token] if token in (IMAGE_PAD, VIDEO_PAD) else run for token, run in groupby(ids))
    return [token for run in runs for token in run]
