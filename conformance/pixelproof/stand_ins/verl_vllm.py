"""vLLM's engine, under VERL's own wrapper. vLLM's own parser reads the images of each request."""

import inspect
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

from verl.workers.rollout.vllm_rollout.vllm_async_server import vLLMHttpServer
from vllm.multimodal.parse import MultiModalDataParser

from pixelproof.model.tensors import Request
from pixelproof.processors.chat import TURN_END, turns_in
from pixelproof.processors.clips import fetched_clip
from pixelproof.stand_ins.answers import SCRIPT


class Engine:
    async def generate(self, prompt: dict[str, Any], **_: Any) -> AsyncIterator[Any]:
        media = prompt["multi_modal_data"]
        images = media.get("image") or ()
        if images:
            images = MultiModalDataParser().parse_mm_data({"image": images})["image"].get_all()
        clips = tuple(map(fetched_clip, media.get("video") or ()))
        answer = SCRIPT.answer(Request(turns_in(prompt["prompt_token_ids"]), tuple(images), clips))
        ids = [*answer.encode(), TURN_END]
        output = SimpleNamespace(token_ids=ids, finish_reason="stop", routed_experts=None)
        yield SimpleNamespace(outputs=[output])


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
        settings = {**sampling_params, "logprobs": False}
        return await super().generate(request_id=request_id, sampling_params=settings, **given)
