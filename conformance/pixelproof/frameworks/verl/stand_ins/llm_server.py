"""VERL's client and its vLLM server, for the agent loop outside a job. A job runs the real ones."""

from itertools import groupby
from typing import Any

from pixelproof.processors.chat import IMAGE_PAD, VIDEO_PAD
from pixelproof.simulator.vllm_requests import answer_ids, request_of


class Server:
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
        request = request_of(_collapsed(prompt_ids), media, mm_processor_kwargs or {})
        if video_data:  # whether its steps become one placeholder is up to the real server
            request = request._replace(stray_placeholders=0)
        ids = answer_ids(request)
        log_probs = [0.0] * len(ids) if sampling_params.get("logprobs") else None
        return TokenOutput(token_ids=ids, log_probs=log_probs, extra_fields={"global_steps": 0})


def _collapsed(ids: list[int]) -> list[int]:
    """Leave one of each run of placeholders, as VERL's server does."""
    runs = ([token] if token in (IMAGE_PAD, VIDEO_PAD) else run for token, run in groupby(ids))
    return [token for run in runs for token in run]
