"""TRL: its vision collators, and GRPO's way of shuffling a batch of pixel values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pixelproof import (
    GEMMA3,
    INTERNVL,
    QWEN2_5_VL,
    Call,
    Job,
    Limit,
    Processor,
    Returned,
    RowInput,
    Surface,
    Target,
    chat,
    framework,
)
from pixelproof.api.scenario import MARK
from pixelproof.api.surface import Search, searched
from pixelproof.api.tensors import Tokens
from pixelproof.processors.chat import row_answered
from pixelproof.processors.clip_model import UNRESIZED_CLIP
from pixelproof.processors.qwen import QWEN_ASPECT

ExampleFormat = Literal["messages", "completion", "chosen", "rejected"]


def example(row: RowInput, format: ExampleFormat) -> dict[str, Any]:
    """Write a row. TRL puts the images before a plain text, and elsewhere where parts say so."""
    is_plain = [turn.content for turn in row.messages] == [MARK * len(row.images) + row.text]
    prompt = (
        [{"role": "user", "content": row.text}]
        if is_plain
        else chat(row, lambda _: {"type": "image"})
    )

    def answer() -> list[dict[str, Any]]:
        content = row.answer if is_plain else [{"type": "text", "text": row.answer}]
        return [{"role": "assistant", "content": content}]

    images = {"images": [image.value for image in row.images]}
    if format == "messages":
        return {"messages": prompt + answer(), **images}
    if format == "completion":
        return {"prompt": prompt, "completion": answer(), **images}
    return {"prompt": prompt, "chosen": answer(), "rejected": answer(), **images}


def collator_class(*, is_paired: bool) -> Any:
    from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
    from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

    return DataCollatorForVisionPreference if is_paired else DataCollatorForVisionLanguageModeling


def collator(processor: Processor, format: ExampleFormat) -> Call:
    is_paired, loaded = format in ("chosen", "rejected"), processor.load()
    kind = collator_class(is_paired=is_paired)

    def tokens_of(batch: Any, index: int) -> Tokens:
        types = batch.get("mm_token_type_ids", batch.get("token_type_ids"))
        return processor.tokens(
            batch["input_ids"][index],
            attention_mask=batch["attention_mask"][index],
            token_types=None if types is None else types[index],
        )

    def returned(rows: list[RowInput], limit: int | None) -> list[Returned]:
        examples = [example(row, format) for row in rows]
        with framework(examples):
            batch = kind(loaded, **{"max_length": limit} if limit else {})(examples)
        tokens = [tokens_of(batch, index) for index in range(len(batch["input_ids"]))]
        # A preference batch contains each row twice: all the chosen, then all the rejected.
        given = rows * 2 if is_paired else rows
        if limit:  # a cut may take the answer or a span, and then only places tell the rows apart
            found = processor.read_batch(
                [r.id for r in given], batch, [len(r.images) for r in given]
            )
            found = list(map(with_tokens, found, tokens))
        else:
            found = processor.read_batch(list(map(row_answered, tokens)), batch, tokens)
        halves = {"chosen": found[: len(found) // 2], "rejected": found[len(found) // 2 :]}
        return halves.get(format, found)

    return lambda job: [row for shard in job.shards for row in returned(shard, job.limit)]


def with_tokens(row: Returned, tokens: Tokens) -> Returned:
    return row._replace(tensors=row.tensors and row.tensors._replace(tokens=tokens))


def grpo_shuffle(processor: Processor) -> Call:
    import torch
    from trl.trainer.utils import (
        shuffle_sequence_dict,
        split_pixel_values_by_grid,
        split_tensor_dict,
        unsplit_pixel_values_by_grid,
    )

    image_processor = processor.load().image_processor

    def generation_batch(rows: list[RowInput]) -> dict[str, Any]:
        """Make the batch that GRPOTrainer has after generating, with only what images need."""
        batch = {"prompt_ids": torch.tensor([row.id for row in rows])}
        if images := [image.value for row in rows for image in row.images]:
            counts = [len(row.images) for row in rows]
            with framework():
                batch |= dict(image_processor(images, return_tensors="pt"), num_images=counts)
            if "num_patches" in batch:
                tiles = torch.split(batch.pop("num_patches"), counts)
                batch["num_tiles"] = [int(tile.sum()) for tile in tiles]
        return batch

    def call(job: Job) -> Iterator[Returned]:
        """Call the four helpers in the order of GRPOTrainer._prepare_inputs."""
        steps = next(n for n in range(len(job.shards), 0, -1) if len(job.rows) % n == 0)
        batch = generation_batch(job.rows)
        torch.manual_seed(0)
        with framework(batch):
            shuffled = shuffle_sequence_dict(split_pixel_values_by_grid(batch))
            parts = list(map(unsplit_pixel_values_by_grid, split_tensor_dict(shuffled, steps)))
        by_id = {row.id: row for row in job.rows}
        for part in parts:
            ids = part["prompt_ids"].tolist()
            sizes = [image.size for number in ids for image in by_id[number].images]
            counts = part.get("num_images", [0] * len(ids))
            yield from processor.read_batch(ids, part, counts, sizes=sizes)

    return call


SFT, DPO = "DataCollatorForVisionLanguageModeling", "DataCollatorForVisionPreference"
APIS = {
    "messages": f"{SFT}, messages",
    "completion": f"{SFT}, completions",
    "chosen": f"{DPO}, chosen half",
    "rejected": f"{DPO}, rejected half",
}
GRPO = "split_pixel_values_by_grid, shuffle_sequence_dict, split_tensor_dict, unsplit"


def _collator(name: str, format: ExampleFormat) -> Surface:
    return Surface(
        name=name,
        layer="batch",
        api=APIS[format],
        connect=partial(collator, QWEN2_5_VL, format),
        uses=() if format == "messages" else ("prompt collator",),
        versions=">=1",
        forms=("pil",),
        claim="its docstring: each example has an `images` key that contains a list of images",
        chat=("messages",),
        limits=(QWEN_ASPECT,),
        processor=QWEN2_5_VL,
        overlong="cuts",
    )


def _gemma_collator(name: str, format: ExampleFormat) -> Surface:
    """Gemma 3 marks its images in token_type_ids, which the collators handle by other code."""
    return replace(
        _collator(name, format),
        api=f"{APIS[format]}, with Gemma 3",
        connect=partial(collator, GEMMA3, format),
        limits=(),
        processor=GEMMA3,
    )


def _shuffle(name: str, tensors: str, processor: Processor) -> Surface:
    return Surface(
        name=name,
        layer="batch",
        api=f"{GRPO}, {tensors}",
        connect=partial(grpo_shuffle, processor),
        versions=">=1",
        forms=("pil",),
        claim="its docstring: it splits pixel_values into one tensor for each sample",
    )


SURFACES = (
    _collator("sft-messages", "messages"),
    _collator("sft-completion", "completion"),
    _collator("dpo-chosen", "chosen"),
    _collator("dpo-rejected", "rejected"),
    _gemma_collator("sft-gemma", "completion"),
    _gemma_collator("dpo-gemma", "rejected"),
    replace(
        _shuffle("grpo-qwen", "with a grid", QWEN2_5_VL),
        limits=(QWEN_ASPECT,),
        resizes={"pil": QWEN2_5_VL.resize},
    ),
    replace(
        _shuffle("grpo-clip", "without a grid", UNRESIZED_CLIP),
        uses=("CLIPImageProcessor",),
        limits=(Limit("mixed-sizes", "CLIP without resizing stacks the images of a batch"),),
    ),
    replace(_shuffle("grpo-tiles", "with InternVL's tiles", INTERNVL), processor=INTERNVL),
)
_USUAL = Search(effort=0.6, crowd=32, without_sweeps=("huge",))
_ENLARGING = Search(effort=0.3, crowd=8, without_sweeps=("looks", "huge"))
SEARCH = {
    "sft-messages": Search(effort=0.6, crowd=32),
    "sft-completion": _USUAL,
    "dpo-chosen": _USUAL,
    "dpo-rejected": _USUAL,
    "sft-gemma": _ENLARGING,
    "dpo-gemma": _ENLARGING,
    "grpo-qwen": _USUAL,
    "grpo-clip": Search(crowd=32, without_sweeps=("huge",)),
    "grpo-tiles": _ENLARGING,
}
TARGET = Target(
    name="trl",
    module="trl",
    releases=("1.10.0", "1.20.0"),
    shared=True,
    surfaces=searched(SURFACES, SEARCH),
)
