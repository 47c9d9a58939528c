"""The chat-template stages of UniRL's Qwen models, and their conditions through a batch's life."""

from typing import Any

from unirl.types.primitives import Texts

from pixelproof import QWEN2_5_VL, Call, Job, Processor, Returned, RowInput, framework
from pixelproof.frameworks.unirl.data_calls import operations_of
from pixelproof.frameworks.unirl.requests import opened, qwen_conditions, referred_media
from pixelproof.frameworks.unirl.stand_ins.answering import bundle
from pixelproof.processors.omni import QWEN3_OMNI, Omni
from pixelproof.processors.qwen import SMALL_QWEN3_5


def qwen_vl() -> Call:
    from unirl.models.qwen_vl.chat_template import QwenVLChatTemplateStage

    return _call(QwenVLChatTemplateStage, QWEN2_5_VL)


def qwen3_5() -> Call:
    from unirl.models.qwen3_5.chat_template import Qwen3_5ChatTemplateStage

    return _call(Qwen3_5ChatTemplateStage, SMALL_QWEN3_5)


def omni() -> Call:
    from unirl.models.qwen3_omni.chat_template import Qwen3OmniChatTemplateStage

    return _call(Qwen3OmniChatTemplateStage, QWEN3_OMNI)


def _call(kind: Any, processor: Processor) -> Call:
    loaded = processor.load()

    def embed(stage: Any, rows: list[RowInput]) -> Any:
        """Call the stage as the supervised trainer does."""
        texts = Texts(texts=[row.text for row in rows])
        if isinstance(processor, Omni):
            return stage.embed_sft_prompt(texts=texts, media_refs=referred_media(rows)["media"])
        return stage.embed(texts, [opened(row) if row.images else None for row in rows])

    def call(job: Job) -> list[Returned]:
        parts = bundle(processor=loaded, tokenizer=loaded.tokenizer)
        stage = kind(parts, max_prompt_length=job.limit or processor.ample_length(job))
        with framework():
            shards = [embed(stage, rows) for rows in job.shards]
            batch = type(shards[0]).concat(shards)
        qwen_conditions(processor, batch)  # a later step could hide that its parts do not fit
        with framework():
            for name, argument in job.steps:
                batch = operations_of(type(batch))[name](batch, argument)
        return qwen_conditions(processor, batch)

    return call
