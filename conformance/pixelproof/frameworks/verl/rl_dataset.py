"""The image loaders, and RLHFDataset."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from pixelproof import (
    QWEN2_5_VL,
    Call,
    Job,
    Processor,
    Ref,
    Request,
    Returned,
    RowInput,
    attempt,
    chat,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.api.data_format import ROW as ROW
from pixelproof.api.job import further_columns
from pixelproof.api.scenario import MARK
from pixelproof.api.tensors import Tokens
from pixelproof.frameworks.qwen_vl_utils import QWEN_LIKE_LOADER, message_of, part_of
from pixelproof.frameworks.verl.event_loop import run_async
from pixelproof.processors.chat import turns_in
from pixelproof.processors.clip_tensors import fetched_clip


@cache
def verl_processor(folder: str = "", **options: bool) -> Any:
    """Load a processor as the trainer does: by default, one that adds no resize of its own."""
    from verl.utils import hf_processor

    processor = hf_processor(folder or QWEN_LIKE_LOADER.folder(), **options)
    if processor is None:
        raise RuntimeError(f"verl.utils.hf_processor found no image processor in {folder!r}")
    return processor


def entry(image: Ref) -> Any:
    """Write an image as an item of the `images` column."""
    if image.kind == "pil":
        return image.value
    if image.kind == "hf-bytes":
        return {"bytes": image.value, "path": image.name}
    if image.kind == "hf-path":
        return {"bytes": None, "path": image.value}
    named = {"path": image.name} if image.name else {}
    return {"bytes" if image.kind == "bytes" else "image": image.value, **named, **image.options}


def process_image() -> Call:
    from verl.utils.dataset.vision_utils import process_image

    return each_image(process_image, entry)


def build_messages() -> Call:
    from verl.utils.dataset.rl_dataset import RLHFDataset

    dataset = object.__new__(RLHFDataset)  # the method reads only these, and needs no data file
    keys = {f"{medium}_key": f"{medium}s" for medium in ("image", "video", "audio")}
    vars(dataset).update(keys, prompt_key="prompt", processor=verl_processor())
    takes_key = "key" in inspect.signature(dataset._build_messages).parameters
    read = vision_reader()

    def images(row: RowInput) -> list[Any]:
        record = rl_record(row)
        with framework(record.get("images")):
            return read(dataset._build_messages(record, *["prompt"][:takes_key]))

    return lambda job: [attempt(row.id, partial(images, row)) for row in job.rows]


def vision_reader(method: str = "", patch_size: int = 14) -> Callable[[Any], list[Any]]:
    """Make the function with which the agent loop opens the images of a chat."""
    from omegaconf import OmegaConf
    from verl.utils.dataset.rl_dataset import RLHFDataset

    newest = hasattr(RLHFDataset, "process_multi_modal_info")
    read = getattr(
        RLHFDataset, method or ("process_multi_modal_info" if newest else "process_vision_info")
    )
    config = OmegaConf.create()

    def images(messages: Any) -> list[Any]:
        with framework():
            return run_async(read(messages, patch_size, config))[0] or []

    return images


def vision_info(method: str) -> Call:
    read = vision_reader(method)

    def images(row: RowInput) -> list[Any]:
        messages = [message_of(row)]
        with framework(messages):
            return read(messages)

    return lambda job: [attempt(row.id, partial(images, row)) for row in job.rows]


def rl_record(
    row: RowInput, entry_of: Callable[[Ref], Any] = entry, *, inline: bool = False
) -> dict[str, Any]:
    """Write a row for a data file. Tool replies are left out."""
    prompt = [
        message for message in chat(row, part_of if inline else None) if message["role"] != "tool"
    ]
    stored = sum(turn.content.count(MARK) for turn in row.messages if turn.role != "tool")
    images = (
        {}
        if inline or "images" not in row.media
        else column(row, "images", list(map(entry_of, row.images[:stored])))
    )
    clips = [{"video": clip.value, **clip.options} for clip in row.clips]
    videos = column(row, "videos", clips) if "videos" in row.media else {}
    return {**further_columns(row), ROW: row.id, "prompt": prompt, **images, **videos}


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


def item_tokens(item: Any, processor: Processor) -> Tokens:
    """Read one row's sequence. A row without padding has no mask."""
    mask = item.get("attention_mask")
    tokens = processor.tokens(
        item["input_ids"], attention_mask=mask, position_ids=item["position_ids"]
    )
    types = (item.get("multi_modal_inputs") or {}).get("mm_token_type_ids")
    return tokens if types is None else tokens._replace(types=np.ravel(types))


def tokenized_item(item: Any, processor: Processor) -> Returned:
    """Report an item of a release that tokenizes in the dataset."""
    return processor.read(item[ROW], item["multi_modal_inputs"], item_tokens(item, processor))


def text_in(item: Any) -> str:
    ids = item["input_ids"][item["attention_mask"] == 1].tolist()
    return "".join(turn.content for turn in turns_in(ids) if turn.role == "user").replace(MARK, "")


def rl_item_reader(rollout: bool = False, folder: str = "") -> Callable[[Any], Returned]:
    """Make the function that reports a dataset's item.

    Up to 0.6 an item contains its pixels. From 0.7 it contains messages, which are opened later.
    """
    from verl.utils.dataset.rl_dataset import RLHFDataset

    patch = getattr(verl_processor(folder).image_processor, "patch_size", 14)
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
        if rollout:
            return Returned(item[ROW], item["multi_modal_data"].get("image") or [], text_in(item))
        return tokenized_item(item, QWEN_LIKE_LOADER)

    return returned


def rlhf(*, filter: bool, rollout: bool = False, strings: bool = False) -> Call:
    open_dataset, returned = rl_dataset_opener(), rl_item_reader(rollout)

    def call(job: Job) -> Iterator[Returned]:
        files = write_data(
            job, partial(rl_record, entry_of=(lambda i: i.value) if strings else entry)
        )
        dataset = open_dataset(
            files,
            filter_overlong_prompts=filter,
            max_prompt_length=QWEN_LIKE_LOADER.ample_length(job),
        )
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        return (returned(item) for item in items)

    return call


def rlhf_tokens() -> Call:
    """Up to 0.6 the dataset makes the model's input itself, and the rollout's images beside it."""
    open_dataset = rl_dataset_opener(QWEN2_5_VL.folder())

    def returned(item: Any) -> Returned:
        images = tuple(item["multi_modal_data"].get("image") or ())
        clips = tuple(map(fetched_clip, item["multi_modal_data"].get("video") or ()))
        request = Request(turns_in(item["raw_prompt_ids"]), images, clips)
        return tokenized_item(item, QWEN2_5_VL)._replace(request=request)

    def call(job: Job) -> list[Returned]:
        limit = job.limit or QWEN2_5_VL.ample_length(job)
        dataset = open_dataset(write_data(job, rl_record), max_prompt_length=limit)
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        return list(map(returned, items))

    return call


def data_loader(start_method: str | None = None) -> Call:
    """Without a `start_method` the filter has two workers; with one, the DataLoader has one."""
    from torch.utils.data import DataLoader
    from verl import DataProto
    from verl.utils.dataset.rl_dataset import collate_fn

    open_dataset, returned = rl_dataset_opener(), rl_item_reader()
    workers = {"num_workers": 1, "multiprocessing_context": start_method} if start_method else {}

    def call(job: Job) -> Iterator[Returned]:
        dataset = open_dataset(
            write_data(job, rl_record),
            filter_overlong_prompts_workers=0 if start_method else 2,
            max_prompt_length=QWEN_LIKE_LOADER.ample_length(job),
        )
        with framework():
            loader = DataLoader(dataset, batch_size=2, collate_fn=collate_fn, **workers)
            batches = [DataProto.from_single_dict(batch) for batch in loader]
        for item in (batch[index] for batch in batches for index in range(len(batch))):
            yield returned({**dict(item.batch.items()), **item.non_tensor_batch})

    return call
