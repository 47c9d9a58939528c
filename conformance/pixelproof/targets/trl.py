"""TRL: its vision collators, and GRPO's way of shuffling a batch of pixel values."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pixelproof import Call, Job, Limit, Returned, RowInput, Surface, Target, framework
from pixelproof.processors.qwen import (
    QWEN_ASPECT,
    QWEN_GRID,
    VISION_START,
    clip_processor,
    images_in,
    qwen_processor,
    share_out,
    turns_in,
)


def example(row: RowInput, kind: str) -> dict[str, Any]:
    prompt = [{"role": "user", "content": row.text}]

    def answer() -> list[dict[str, str]]:
        return [{"role": "assistant", "content": str(row.id)}]

    images = {"images": [image.value for image in row.images]}
    if kind == "messages":
        return {"messages": prompt + answer(), **images}
    if kind == "completion":
        return {"prompt": prompt, "completion": answer(), **images}
    return {"prompt": prompt, "chosen": answer(), "rejected": answer(), **images}


def collator(kind: str) -> Call:
    from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
    from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

    processor, paired = qwen_processor(), kind in ("chosen", "rejected")
    collate = (
        DataCollatorForVisionPreference if paired else DataCollatorForVisionLanguageModeling
    )(processor)

    def call(job: Job) -> Iterator[Returned]:
        for shard in job.shards:
            examples = [example(row, kind) for row in shard]
            with framework(examples):
                batch = collate(examples)
            images = share_out(
                images_in(batch), (batch["input_ids"] == VISION_START).sum(1).tolist()
            )
            rows = list(zip(batch["input_ids"], images, strict=True))
            # A preference batch holds each row twice: all the chosen, then all the rejected.
            halves = {"chosen": rows[: len(rows) // 2], "rejected": rows[len(rows) // 2 :]}
            for input_ids, own in halves.get(kind, rows):
                turns = turns_in(processor.tokenizer, input_ids)
                yield Returned(int(turns["assistant"]), own, turns["user"])

    return call


def grpo_shuffle(family: str) -> Call:
    import torch
    from trl.trainer.utils import (
        shuffle_sequence_dict,
        split_pixel_values_by_grid,
        split_tensor_dict,
        unsplit_pixel_values_by_grid,
    )

    processor = (qwen_processor() if family == "qwen" else clip_processor()).image_processor

    def call(job: Job) -> Iterator[Returned]:
        """The four helpers in the order of GRPOTrainer._prepare_inputs."""
        images = [image.value for row in job.rows for image in row.images]
        steps = next(n for n in range(len(job.shards), 0, -1) if len(job.rows) % n == 0)
        batch = {"prompt_ids": torch.tensor([row.id for row in job.rows])}
        torch.manual_seed(0)
        with framework():
            if images:
                batch |= dict(processor(images, return_tensors="pt"))
                batch["num_images"] = [len(row.images) for row in job.rows]
        with framework(batch):
            shuffled = shuffle_sequence_dict(split_pixel_values_by_grid(batch))
            parts = list(map(unsplit_pixel_values_by_grid, split_tensor_dict(shuffled, steps)))
        for part in parts:
            ids = part["prompt_ids"].tolist()
            yield from map(
                Returned, ids, share_out(images_in(part), part.get("num_images", [0] * len(ids)))
            )

    return call


def _surface(
    name: str, api: str, connect: Callable[[], Call], claim: str, **fields: Any
) -> Surface:
    qwen: dict[str, Any] = {"resizes": {"pil": QWEN_GRID}, "limits": (QWEN_ASPECT,)}
    return Surface(
        name=name,
        layer="batch",
        api=api,
        connect=connect,
        forms=("pil",),
        claim=claim,
        versions=">=1",
        **qwen | fields,
    )


LISTS = "its docstring: each example has an `images` key that holds a list of images"
GRPO = "split_pixel_values_by_grid, shuffle_sequence_dict, split_tensor_dict, unsplit"
PER_SAMPLE = "its docstring: it splits pixel_values into one tensor for each sample"
SFT, DPO = "DataCollatorForVisionLanguageModeling", "DataCollatorForVisionPreference"

TARGET = Target(
    name="trl",
    module="trl",
    shared=True,
    surfaces=(
        _surface("sft-messages", f"{SFT}, messages", partial(collator, "messages"), LISTS),
        _surface("sft-completion", f"{SFT}, completions", partial(collator, "completion"), LISTS),
        _surface("dpo-chosen", f"{DPO}, chosen half", partial(collator, "chosen"), LISTS),
        _surface("dpo-rejected", f"{DPO}, rejected half", partial(collator, "rejected"), LISTS),
        _surface("grpo-qwen", f"{GRPO}, with a grid", partial(grpo_shuffle, "qwen"), PER_SAMPLE),
        _surface(
            "grpo-clip",
            f"{GRPO}, without a grid",
            partial(grpo_shuffle, "clip"),
            PER_SAMPLE,
            resizes={},
            limits=(Limit("mixed-sizes", "CLIP without resizing stacks the images of a batch"),),
        ),
    ),
)
