"""The image loaders, and RLHFDataset."""

import asyncio
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from pixelproof import (
    Call,
    Job,
    Ref,
    Returned,
    RowInput,
    attempt,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.processors.qwen import images_in, prompt_limit, qwen_folder, turns_in
from pixelproof.targets.qwen_vl_utils import message_of

ROW = "_number_of_row"  # a column of ours, which the dataset passes through


@cache
def verl_processor(folder: str = "") -> Any:
    from verl.utils import hf_processor

    processor = hf_processor(folder or qwen_folder())
    if processor is None:
        raise RuntimeError(f"verl.utils.hf_processor found no image processor in {folder!r}")
    return processor


def entry(image: Ref) -> Any:
    """An item of the `images` column."""
    if image.kind == "pil":
        return image.value
    if image.kind == "hf-bytes":
        return {"bytes": image.value, "path": None}
    if image.kind == "hf-path":
        return {"bytes": None, "path": image.value}
    return {"bytes" if image.kind == "bytes" else "image": image.value, **image.options}


def process_image() -> Call:
    from verl.utils.dataset.vision_utils import process_image

    return each_image(process_image, entry)


def vision_reader(method: str = "", patch_size: int = 14) -> Callable[[Any], list[Any]]:
    """From chat messages to images, as the agent loop gets them before each rollout."""
    from omegaconf import OmegaConf
    from verl.utils.dataset.rl_dataset import RLHFDataset

    newest = hasattr(RLHFDataset, "process_multi_modal_info")
    read = getattr(
        RLHFDataset, method or ("process_multi_modal_info" if newest else "process_vision_info")
    )
    loop, config = asyncio.new_event_loop(), OmegaConf.create()

    def images(messages: Any) -> list[Any]:
        with framework():
            return loop.run_until_complete(read(messages, patch_size, config))[0] or []

    return images


def vision_info(method: str) -> Call:
    read = vision_reader(method)

    def images(row: RowInput) -> list[Any]:
        messages = [message_of(row)]
        with framework(messages):
            return read(messages)

    return lambda job: [attempt(row.id, partial(images, row)) for row in job.rows]


def rl_record(row: RowInput, spell: Callable[[Ref], Any] = entry) -> dict[str, Any]:
    prompt = [{"role": "user", "content": "<image>" * len(row.images) + row.text}]
    return {
        ROW: row.id,
        "prompt": prompt,
        **column(row, "images", list(map(spell, row.images))),
    }


def rl_dataset_opener(folder: str = "") -> Callable[..., Any]:
    from omegaconf import OmegaConf
    from verl.utils.dataset.rl_dataset import RLHFDataset

    processor = verl_processor(folder)

    def open_dataset(files: list[str], **config: Any) -> Any:
        # With 0 workers the filter stays in this process, on every release.
        settings = OmegaConf.create({"filter_overlong_prompts_workers": 0, **config})
        with framework(files):
            return RLHFDataset(files, processor.tokenizer, settings, processor)

    return open_dataset


def rl_item_reader(rollout: bool = False, folder: str = "") -> Callable[[Any], Returned]:
    """Up to 0.6 a row holds its pixels; from 0.7 it holds messages, which are opened later."""
    from verl.utils.dataset.rl_dataset import RLHFDataset

    processor = verl_processor(folder)
    tokenizer, patch = processor.tokenizer, getattr(processor.image_processor, "patch_size", 14)
    read = vision_reader(patch_size=patch) if hasattr(RLHFDataset, "process_vision_info") else None

    def returned(item: Any) -> Returned:
        if read:
            content = item["raw_prompt"][0]["content"]
            text = (
                content
                if isinstance(content, str)
                else "".join(p.get("text") or "" for p in content)
            )
            return attempt(item[ROW], lambda: read(item["raw_prompt"]), text)
        pictures = item["multi_modal_data"].get("image") or []
        images = pictures if rollout else images_in(item["multi_modal_inputs"])
        return Returned(item[ROW], images, turns_in(tokenizer, item["input_ids"]).get("user"))

    return returned


def rlhf(filter: bool, rollout: bool = False, strings: bool = False) -> Call:
    open_dataset, returned = rl_dataset_opener(), rl_item_reader(rollout)

    def call(job: Job) -> Iterator[Returned]:
        files = write_data(job, partial(rl_record, spell=(lambda i: i.value) if strings else entry))
        dataset = open_dataset(
            files, filter_overlong_prompts=filter, max_prompt_length=prompt_limit(job)
        )
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        return (returned(item) for item in items)

    return call


def data_loader() -> Call:
    from torch.utils.data import DataLoader
    from verl import DataProto
    from verl.utils.dataset.rl_dataset import collate_fn

    open_dataset, returned = rl_dataset_opener(), rl_item_reader()

    def call(job: Job) -> Iterator[Returned]:
        files, limit = write_data(job, rl_record), prompt_limit(job)
        dataset = open_dataset(files, filter_overlong_prompts_workers=2, max_prompt_length=limit)
        with framework():
            loader = DataLoader(dataset, batch_size=2, collate_fn=collate_fn)
            batches = [DataProto.from_single_dict(batch) for batch in loader]
        for item in (batch[index] for batch in batches for index in range(len(batch))):
            yield returned({**dict(item.batch.items()), **item.non_tensor_batch})

    return call
