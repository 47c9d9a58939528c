"""vLLM's engine, under VERL's own wrapper. vLLM's own parser reads the images of each request."""

import inspect
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

from verl.workers.rollout.vllm_rollout.vllm_async_server import vLLMHttpServer
from vllm.multimodal.parse import MultiModalDataParser

from pixelproof.simulator.vllm_engine import output_of
from pixelproof.simulator.vllm_requests import answer_ids, request_of


class Engine:
    async def generate(self, prompt: Any, sampling_params: Any, **_: Any) -> AsyncIterator[Any]:
        media = dict(prompt["multi_modal_data"])
        if media.get("image"):
            parsed = MultiModalDataParser().parse_mm_data({"image": media["image"]})
            media["image"] = parsed["image"].get_all()
        options = prompt.get("mm_processor_kwargs") or {}
        request = request_of(prompt["prompt_token_ids"], media, options)
        yield output_of(answer_ids(request), sampling_params)


class WrapperOfVllm(vLLMHttpServer):  # type: ignore[misc]
    """VERL's server, without the constructor that would start an engine."""

    def __init__(self, config: Any, processor: Any) -> None:
        self.config, self.engine = config.copy(), Engine()
        self.config.max_model_len = config.prompt_length + config.response_length + 2**16
        self.model_config = SimpleNamespace(processor=processor, lora_rank=0, lora={})

    def __getattr__(self, name: str) -> int:
        """All other state is that of a server which has just started: off, empty or zero."""
        if name.startswith("__"):
            raise AttributeError(name)
        return 0

    async def generate(self, request_id: str, *, sampling_params: Any, **request: Any) -> Any:
        """Take a request as VERL's client does, which passes on only what the server knows."""
        known = inspect.signature(vLLMHttpServer.generate).parameters
        given = {name: value for name, value in request.items() if name in known}
        settings = dict(sampling_params)  # which Ray would have copied
        return await super().generate(request_id=request_id, sampling_params=settings, **given)
