"""vLLM's engine. It keeps the real one's states, and runs the framework's own worker extension."""

import asyncio
import math
import pkgutil
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from pixelproof.api.errors import lacks
from pixelproof.api.tensors import Request
from pixelproof.processors.chat import TURN_END
from pixelproof.simulator.answers import NAME_LENGTH, SCRIPT
from pixelproof.simulator.clock import LONGEST_SLEEP
from pixelproof.simulator.vllm_model import EngineModel
from pixelproof.simulator.vllm_requests import (
    SamplingParams,
    answer_ids,
    as_list,
    check_placeholders,
    expanded,
    request_of,
)

# The other public names of vLLM 0.24's AsyncLLM. One that is in neither place is a mistake.
_LACKING = """
    abort add_lora add_request dead_error encode engine_core errored finish_weight_update
    from_engine_args get_tokenizer init_weight_transfer_engine input_processor is_running is_stopped
    is_tracing_enabled pin_lora remove_lora renderer scale_elastic_ep start_profile
    start_weight_update stop_profile tokenizer update_weights
""".split()  # noqa: SIM905
_LOG_PROB = math.log(0.5)


class GpuWorker:
    """vLLM's process on a GPU, to which a framework adds methods of its own."""

    def __init__(self, vllm_config: Any) -> None:
        self.device, self.local_rank, self.rank = torch.device("cpu"), 0, 0
        self.vllm_config, self.loras = vllm_config, set[int]()
        arguments = vllm_config.arguments
        is_loaded = arguments.load_format != "dummy"
        model = EngineModel(arguments.model, is_loaded=is_loaded, has_lora=arguments.enable_lora)
        self.model_runner = SimpleNamespace(model=model, vllm_config=vllm_config)

    def add_lora(self, lora_request: Any) -> bool:
        self.loras.add(lora_request.lora_int_id)
        return True

    def remove_lora(self, lora_id: int) -> bool:
        self.loras.discard(lora_id)
        return True


class AsyncLLM:
    def __init__(self, vllm_config: Any) -> None:
        self.vllm_config, self.model_config = vllm_config, vllm_config.model_config
        self.arguments = vllm_config.arguments
        name = self.arguments.worker_extension_cls
        bases = (GpuWorker, pkgutil.resolve_name(name)) if name else (GpuWorker,)
        self._worker = type("GpuWorker", bases, {})(vllm_config=vllm_config)
        self._model = self._worker.model_runner.model
        self._requests, self._is_paused = 0, False
        self._cache: dict[tuple[str, str], Any] = {}
        self.output_processor = SimpleNamespace(request_states={})

    def __getattr__(self, name: str) -> NoReturn:
        if name in _LACKING:
            raise lacks(f"vLLM's AsyncLLM.{name}")
        raise AttributeError(f"'AsyncLLM' object has no attribute {name!r}")

    @classmethod
    def from_vllm_config(
        cls,
        vllm_config: Any,
        usage_context: Any = None,
        enable_log_requests: bool = False,
        disable_log_stats: bool = False,
    ) -> "AsyncLLM":
        return cls(vllm_config)

    async def generate(
        self,
        prompt: Mapping[str, Any],
        sampling_params: SamplingParams,
        request_id: str,
        *,
        lora_request: Any = None,
        priority: int = 0,
    ) -> AsyncIterator[Any]:
        if not isinstance(request_id, str):
            raise TypeError(f"request_id must be a string, got {type(request_id)}")
        ids, media = prompt["prompt_token_ids"], dict(prompt.get("multi_modal_data") or {})
        for kind, keys in (prompt.get("multi_modal_uuids") or {}).items():
            media[kind] = self._from_cache(kind, as_list(keys), as_list(media.get(kind)))
        options = self.arguments.mm_processor_kwargs | (prompt.get("mm_processor_kwargs") or {})
        check_placeholders(ids, media)
        request = request_of(ids, media, options)
        if sampling_params.prompt_logprobs is not None:
            await self._wait_until_awake()
            SCRIPT.score(request)
            yield _scores_of(expanded(ids, request), sampling_params)
            return
        # Each answer is cut off once, so that nothing depends on when the weights are updated.
        is_cut = SCRIPT.interrupts and not SCRIPT.begun(request)
        answer = await self.answer(request, request_id)
        yield output_of(answer[:NAME_LENGTH] if is_cut else answer, sampling_params, aborted=is_cut)

    def _from_cache(self, kind: str, keys: list[str | None], items: list[Any]) -> list[Any]:
        """vLLM trusts a caller's id, and does not look at an image whose id it has seen."""
        return [
            item if key is None else self._cache.setdefault((kind, key), item)
            for key, item in zip(keys, items, strict=True)
        ]

    async def answer(self, request: Request, request_id: str) -> list[int]:
        """Return the tokens of the answer, once the engine is awake."""
        most = self.arguments.limit_mm_per_prompt.get("image", math.inf)
        if len(request.images) > most:
            raise ValueError(f"At most {most} image(s) may be provided in one prompt.")
        self._requests += 1
        is_straggler = self._requests == 2 and not SCRIPT.interrupts
        await self._wait_until_awake()
        self.output_processor.request_states[request_id] = request
        try:
            if is_straggler:
                await self._wait_for_the_others()
            return answer_ids(request)
        finally:
            self.output_processor.request_states.pop(request_id, None)

    async def _wait_until_awake(self) -> None:
        while self._is_paused or self._model.asleep:
            await asyncio.sleep(LONGEST_SLEEP)
        if not SCRIPT.weights_change:
            self._model.check_weights()

    async def _wait_for_the_others(self) -> None:
        """Hold an answer back, as a long one is, until all others have been given.

        In a job of several steps wait on, so that a trainer has time to go ahead without it.
        """
        seen = 0
        while seen != self._requests:
            seen = self._requests
            await asyncio.sleep(LONGEST_SLEEP * (15 if SCRIPT.has_several_steps else 1))

    async def collective_rpc(
        self,
        method: str | Callable[..., Any],
        timeout: float | None = None,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> list[Any]:
        call = partial(method, self._worker) if callable(method) else getattr(self._worker, method)
        try:
            return [await asyncio.to_thread(call, *args, **kwargs or {})]
        except Exception:
            traceback.print_exc()  # as vLLM's worker does; the caller may never ask for the result
            raise

    async def sleep(self, level: int = 1, mode: str = "abort") -> None:
        if not self.arguments.enable_sleep_mode:
            raise RuntimeError("the engine was started without --enable-sleep-mode")
        if not self._model.asleep:
            self._model.asleep = {"weights", "kv_cache"}
            if level > 1:  # level 1 keeps them in the host's memory
                self._model.discard_weights()

    async def wake_up(self, tags: list[str] | None = None) -> None:
        """Wake these parts. Like vLLM, do nothing at all if one of them is not asleep."""
        parts = set(self._model.asleep if tags is None else tags)
        if parts <= self._model.asleep:
            self._model.asleep -= parts

    async def is_sleeping(self) -> bool:
        return self._is_paused or bool(self._model.asleep)

    async def pause_generation(
        self,
        *,
        mode: str = "abort",
        wait_for_inflight_requests: bool | None = None,
        clear_cache: bool = True,
    ) -> None:
        self._is_paused = True

    async def resume_generation(self) -> None:
        self._is_paused = False

    async def is_paused(self) -> bool:
        return self._is_paused

    async def wait_for_requests_to_drain(self, drain_timeout: int = 300) -> None:
        """vLLM waits here only for the other engines of a data-parallel group."""

    async def list_loras(self) -> set[int]:
        return set(self._worker.loras)

    async def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_prefix_cache(
        self, reset_running_requests: bool = False, reset_connector: bool = False
    ) -> bool:
        return True

    async def reset_mm_cache(self) -> None:
        self._cache.clear()

    async def check_health(self) -> None:
        """There is nothing that could be unwell."""

    reset_encoder_cache = do_log_stats = check_health


def output_of(answer: list[int], settings: SamplingParams, *, aborted: bool = False) -> Any:
    """Stand for vLLM's RequestOutput. It has log-probs only if they were asked for."""
    ids = answer[: settings.max_tokens]
    log_probs = [{token: SimpleNamespace(logprob=_LOG_PROB, rank=1)} for token in ids]
    completion = SimpleNamespace(
        index=0,
        token_ids=ids,
        logprobs=None if settings.logprobs is None else log_probs,
        finish_reason="length" if ids != answer else "abort" if aborted else "stop",
        stop_reason=None,
        routed_experts=None,
    )
    return SimpleNamespace(
        outputs=[completion], finished=True, prompt_logprobs=None, metrics=None, num_cached_tokens=0
    )


def _scores_of(ids: list[int], settings: SamplingParams) -> Any:
    """Give each token after the first a log-prob, and as many likelier tokens as were asked for."""
    top = range(1, (settings.prompt_logprobs or 0) + 1)
    likeliest = {rank: SimpleNamespace(logprob=_LOG_PROB * rank, rank=rank) for rank in top}
    own = SimpleNamespace(logprob=_LOG_PROB * (len(top) + 1), rank=len(top) + 1)
    output = output_of([TURN_END], settings)
    output.prompt_logprobs = [None, *({token: own} | likeliest for token in ids[1:])]
    return output
