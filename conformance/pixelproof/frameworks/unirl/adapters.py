"""What UniRL's rollout adapters would send to SGLang and to vllm-omni. They need no engine."""

import base64
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from unirl.types.sampling import ARSamplingParams

from pixelproof import QWEN2_5_VL, Call, Request, Returned, RowInput, framework
from pixelproof.frameworks.unirl.model_surfaces import OMNI_MAX_PIXELS
from pixelproof.frameworks.unirl.receivers import ENGINE, SAMPLES
from pixelproof.frameworks.unirl.requests import (
    drawing,
    given_to,
    qwen_rows,
    referred_media,
    request_of,
    shard_by_shard,
)
from pixelproof.processors.chat import turns_in
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.worker.observe import open_image

ANSWERING = ARSamplingParams(samples_per_prompt=SAMPLES)


def sglang_vlm() -> Call:
    from unirl.rollout.engine.sglang.adapters.vlm import VLMAdapter
    from unirl.rollout.engine.sglang.config import SGLangEngineConfig
    from unirl.rollout.engine.sglang.utils import resolve_sampling

    processor = QWEN2_5_VL.load()
    config = SGLangEngineConfig(pretrained_model_ckpt_path="model", image_token="<|image_pad|>")
    adapter = VLMAdapter(config, tokenizer=processor.tokenizer, processor=processor)

    def sent(payload: dict[str, Any]) -> Request:
        image = open_image(base64.b64decode(payload["image_data"].rpartition(",")[2]))
        return Request(turns_in(processor.tokenizer.encode(payload["text"])), (image,))

    def call(rows: list[RowInput]) -> Iterator[Returned]:
        request = request_of(rows, ANSWERING)
        with framework():
            prepared = adapter.build_inputs(request, sampling=resolve_sampling(config, request))
            trained = adapter.build_conditions(request, prepared, [])
        requests = [sent(payload) for payload in prepared.wire for _ in range(prepared.resolved_n)]
        for at, row in enumerate(qwen_rows(QWEN2_5_VL, **trained)):
            yield row._replace(request=requests[at] if at < len(requests) else Request((), ()))

    return shard_by_shard(call)


def sglang_diffusion(family: str) -> Call:
    from unirl.rollout.engine.sglang_diffusion.adapters import get_adapter

    config = SimpleNamespace(populate_conditions=False, target_modules=None)
    model = SimpleNamespace(pretrained_model_ckpt_path="model", build_schedule_policy=list, shift=1)
    adapter = get_adapter(family)(config, model)

    def call(rows: list[RowInput]) -> Iterator[Returned]:
        with framework():
            sent = adapter.build_prompts(request_of(rows, drawing()))

        def of_samples(value: Any) -> list[Any]:
            each_prompt = value if isinstance(value, list) else [value]
            return [v for v in each_prompt for _ in range(sent.get("num_outputs_per_prompt", 1))]

        return given_to(ENGINE, of_samples(sent["condition_image"]), of_samples(sent["prompt"]))

    return shard_by_shard(call)


def _omni_prompts(adapter: Any, settings: Any) -> Call:
    def call(rows: list[RowInput]) -> Iterator[Returned]:
        with framework():
            sent = adapter.build_prompts(request_of(rows, settings))
        images = (prompt["multi_modal_data"]["image"] for prompt in sent)
        return given_to(ENGINE, images, [prompt["prompt"] for prompt in sent])

    return shard_by_shard(call)


def bagel() -> Call:
    from unirl.rollout.engine.vllm_omni.adapters import bagel

    adapter = bagel.BagelInputAdapter("it2i", image_input=True)
    return _omni_prompts(adapter, drawing(bagel.BagelDiffusionParams))


def hunyuan() -> Call:
    from unirl.rollout.engine.vllm_omni.adapters.hi3 import Hi3InputAdapter

    task = {"task_key": "i2t", "output_modalities": ("text",), "stages": ("ar",)}
    adapter = Hi3InputAdapter("i2t", tokenize_fn=lambda *_, **__: [1], image_input=True, **task)
    return _omni_prompts(adapter, ANSWERING)


def qwen3_omni() -> Call:
    from unirl.rollout.engine.vllm_omni.adapters.qwen3_omni import Qwen3OmniThinkerInputAdapter

    folder, processor = QWEN3_OMNI.folder(), QWEN3_OMNI.load()
    adapter = Qwen3OmniThinkerInputAdapter(
        "ar", model_path=folder, image_max_pixels=OMNI_MAX_PIXELS
    )

    def encoded(prompt: dict[str, Any]) -> Any:
        """The engine runs the processor, with the settings that it is sent."""
        settings = prompt.get("mm_processor_kwargs", {}).get("images_kwargs", {})
        images = prompt["multi_modal_data"]["image"]
        inputs = processor.image_processor(images, return_tensors="pt", **settings)
        return QWEN3_OMNI.invert(inputs, ()).pictures[0]

    def call(rows: list[RowInput]) -> Iterator[Returned]:
        with framework():
            calls = adapter.build(request_of(rows, ANSWERING, referred_media))
        prompts = [prompt for call in calls for prompt in call.prompts]
        asked = (turns_in(prompt["prompt_token_ids"])[0].content for prompt in prompts)
        return given_to(ENGINE, map(encoded, prompts), [t.removeprefix("<image>") for t in asked])

    return shard_by_shard(call)
