"""Build each of UniRL's pipelines that answer in text, and read what its model gets."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from unirl.types.sampling import ARSamplingParams

from pixelproof import QWEN2_5_VL, Call, Processor, Returned, RowInput, framework
from pixelproof.api.trainer import VAE
from pixelproof.frameworks.unirl.model_surfaces import OMNI_MAX_PIXELS
from pixelproof.frameworks.unirl.receivers import VISION
from pixelproof.frameworks.unirl.requests import (
    given_to,
    qwen_conditions,
    referred_media,
    request_of,
    shard_by_shard,
)
from pixelproof.frameworks.unirl.stand_ins.answering import MODEL, Reached, bundle, reach
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.processors.processor import planes, reading
from pixelproof.processors.qwen import SMALL_QWEN3_5
from pixelproof.simulator.denoising import with_inputs
from pixelproof.simulator.dyes import LEDGER
from pixelproof.simulator.weights import tiny_model

ANSWERING = ARSamplingParams(max_new_tokens=1)


def _call(
    pipeline: Any, request: Callable[[list[RowInput]], Any], read: Callable[..., Iterable[Returned]]
) -> Call:
    """Give each request to the pipeline. `read` takes the arguments that reach its model."""

    def call(rows: list[RowInput]) -> list[Returned]:
        try:
            with framework():
                pipeline.generate(request(rows))
        except Reached as reached:
            with reading(**vars(reached.given[0])):
                return list(read(*reached.given, **reached.named))
        return []

    return shard_by_shard(call)


def _asking(settings: Any, **options: Any) -> Callable[[list[RowInput]], Any]:
    return partial(request_of, settings=settings, **options)


def _answering(pipeline: Any, encoders: tuple[str, ...], **control: str) -> Call:
    """Let the pipeline answer, and read the dyes that its model had at each answer's start."""

    def call(rows: list[RowInput]) -> Iterator[Returned]:
        LEDGER.clear()
        pipeline.bundle.forget()
        with framework():
            pipeline.generate(request_of(rows, ANSWERING, **control))
        for context in pipeline.bundle.answered:
            whole = [dye for dye, misplaced in LEDGER.found_in(context).items() if not misplaced]
            text = "".join(dye.given.text or "" for dye in whole)
            for encoder in encoders:
                own = [dye for dye in whole if dye.given.receiver == encoder]
                yield with_inputs(Returned(None, text=text, receiver=encoder), own)

    return shard_by_shard(call)


def bagel_answer() -> Call:
    from unirl.models.bagel.pipeline import BagelPipeline

    from pixelproof.frameworks.unirl.stand_ins.bagel import Bagel

    return _answering(BagelPipeline(bundle=Bagel()), (VISION,))


def hunyuan_answer() -> Call:
    from unirl.models.hunyuan_image3.config import HunyuanImage3PipelineConfig
    from unirl.models.hunyuan_image3.pipeline import HunyuanImage3Pipeline

    from pixelproof.frameworks.unirl.stand_ins.hunyuan import Hunyuan

    config = HunyuanImage3PipelineConfig(pretrained_model_ckpt_path="")
    pipeline = HunyuanImage3Pipeline.from_bundle(Hunyuan(), config=config)
    return _answering(pipeline, (VAE, VISION), task="i2t")


def janus() -> Call:
    from transformers import AutoTokenizer
    from unirl.models.janus_pro.chat_template import JanusProChatTemplateStage
    from unirl.models.janus_pro.pipeline import JanusProPipeline
    from unirl.models.janus_pro.vendor.models import VLChatProcessor, VLMImageProcessor

    tokenizer = AutoTokenizer.from_pretrained(QWEN2_5_VL.folder())
    tokenizer.add_tokens(["<begin_of_image>", "<end_of_image>"])
    images = VLMImageProcessor(384, image_mean=[0.5] * 3, image_std=[0.5] * 3)
    parts = bundle(processor=VLChatProcessor(images, tokenizer, pad_tag="<|endoftext|>"))
    stage = JanusProChatTemplateStage(parts, max_prompt_length=2048)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        chats = tokenizer.batch_decode(given.prompt.input_ids)
        texts = [chat.partition("<end_of_image>\n")[2].rpartition("\n\n")[0] for chat in chats]
        return given_to(VISION, planes(given.pixel_values[:, 0]), texts)

    pipeline = JanusProPipeline(
        bundle=parts, chat_template=stage, ar=MODEL, image_prompt=None, image_ar=None
    )
    return _call(pipeline, _asking(ANSWERING), read)


def _qwen(kind: Any, stage: Any, processor: Processor, **settings: int) -> Any:
    loaded = processor.load()
    parts = bundle(processor=loaded, tokenizer=loaded.tokenizer)
    return kind(bundle=parts, chat_template=stage(parts, **settings), ar=MODEL)


def qwen_vl() -> Call:
    from unirl.models.qwen_vl.pipeline import QwenVLChatTemplateStage, QwenVLPipeline

    pipeline = _qwen(QwenVLPipeline, QwenVLChatTemplateStage, QWEN2_5_VL)
    return _call(
        pipeline, _asking(ANSWERING), lambda given, **_: qwen_conditions(QWEN2_5_VL, given)
    )


def qwen3_5() -> Call:
    """Follow the conditions on through `replay`, which makes the position ids for training."""
    from unirl.models.qwen3_5.ar import Qwen3_5ARStage
    from unirl.models.qwen3_5.pipeline import Qwen3_5ChatTemplateStage, Qwen3_5Pipeline
    from unirl.types.segments import TextSegment

    pipeline = _qwen(Qwen3_5Pipeline, Qwen3_5ChatTemplateStage, SMALL_QWEN3_5)
    pipeline.bundle.transformer = model = deepcopy(tiny_model(SMALL_QWEN3_5))
    model.model.forward = lambda **inputs: reach(SimpleNamespace(**inputs))
    stage = Qwen3_5ARStage(model=pipeline.bundle)

    def replay(conditions: Any, **_: Any) -> None:
        answers = [torch.tensor(list(b"Yes."))] * len(conditions.prompt.input_ids)
        stage.replay(conditions, segment=TextSegment.pack(tokens=answers))

    def read(given: Any) -> list[Returned]:
        rows = zip(given.input_ids, given.attention_mask, given.position_ids.unbind(1), strict=True)
        tokens = [SMALL_QWEN3_5.tokens(i, attention_mask=m, position_ids=p) for i, m, p in rows]
        return SMALL_QWEN3_5.read_batch([None] * len(tokens), vars(given), tokens)

    pipeline.ar = SimpleNamespace(autoregress=replay)
    return _call(pipeline, _asking(ANSWERING), read)


def qwen3_omni() -> Call:
    from unirl.models.qwen3_omni.pipeline import Qwen3OmniChatTemplateStage, Qwen3OmniPipeline

    pipeline = _qwen(
        Qwen3OmniPipeline, Qwen3OmniChatTemplateStage, QWEN3_OMNI, image_max_pixels=OMNI_MAX_PIXELS
    )
    request = _asking(ANSWERING, media_of=referred_media)
    return _call(pipeline, request, lambda given, **_: qwen_conditions(QWEN3_OMNI, given))
