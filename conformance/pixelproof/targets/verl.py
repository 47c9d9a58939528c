"""VERL: its image loaders, its RL and SFT datasets, and DataProto."""

import asyncio
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pixelproof import (
    Job,
    Limit,
    Ref,
    Returned,
    RowInput,
    Surface,
    Target,
    attempt,
    column,
    each_image,
    framework,
    write_data,
)  # fmt: skip
from pixelproof.targets.processors import (
    QWEN_ASPECT,
    QWEN_GRID,
    images_in,
    prompt_limit,
    qwen_folder,
    share_out,
    turns_in,
)  # fmt: skip
from pixelproof.targets.qwen_vl_utils import message_of

ROW = "_number_of_row"  # a column of ours, which the dataset passes through
Call = Callable[[Job], Any]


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

    def call(job: Job) -> list[Returned]:
        files = write_data(job, partial(rl_record, spell=(lambda i: i.value) if strings else entry))
        dataset = open_dataset(
            files, filter_overlong_prompts=filter, max_prompt_length=prompt_limit(job)
        )
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        return list(map(returned, items))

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


def sft_record(row: RowInput) -> dict[str, Any]:
    record = rl_record(row)
    record["messages"] = [*record.pop("prompt"), {"role": "assistant", "content": str(row.id)}]
    return record


def sft_opener() -> Callable[[Job], Any]:
    from omegaconf import OmegaConf
    from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

    processor = verl_processor()

    def open_dataset(job: Job) -> Any:
        files = write_data(job, sft_record)
        config = OmegaConf.create({"pad_mode": "no_padding", "max_length": prompt_limit(job)})
        with framework(files):
            return MultiTurnSFTDataset(files, processor.tokenizer, config, processor)

    return open_dataset


def sft_returned(input_ids: Any, inputs: Any) -> Returned:
    turns = turns_in(verl_processor().tokenizer, input_ids)
    return Returned(int(turns["assistant"]), images_in(inputs), turns["user"])


def sft_dataset() -> Call:
    open_dataset = sft_opener()

    def call(job: Job) -> Iterator[Returned]:
        dataset = open_dataset(job)
        for index in range(len(dataset)):
            try:
                with framework():
                    item = dataset[index]
            except Exception as error:
                yield Returned(None, error=error)
            else:
                yield sft_returned(item["input_ids"], item.get("multi_modal_inputs"))

    return call


def sft_collator() -> Call:
    from verl.utils.dataset.dataset_utils import SFTTensorCollator

    open_dataset = sft_opener()

    def call(job: Job) -> Iterator[Returned]:
        dataset = open_dataset(job)
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        with framework(items):
            batch = SFTTensorCollator("no_padding")(items)
        inputs = batch["multi_modal_inputs"].tolist() if "multi_modal_inputs" in batch else []
        yield from map(sft_returned, batch["input_ids"].unbind(), inputs or [None] * len(items))

    return call


def proto_operations() -> dict[str, Callable[[Any, Any], Any]]:
    import torch
    from verl.protocol import DataProto, pad_dataproto_to_divisor, unpad_dataproto

    def reorder(batch: Any, indices: list[int]) -> Any:
        batch.reorder(torch.tensor(indices))
        return batch

    def union(batch: Any, _: None) -> Any:
        return batch.union(batch.pop([ROW], ["multi_modal_inputs"]))

    return {
        "concat": lambda batch, stop: DataProto.concat([batch, batch[:stop]]),
        "chunk": lambda batch, parts: DataProto.concat(batch.chunk(parts)[::-1]),
        "split": lambda batch, size: DataProto.concat(batch.split(size)[::-1]),
        "select": lambda batch, indices: batch.select_idxs(indices),
        "slice": lambda batch, ends: batch.slice(*ends),
        "reorder": reorder,
        "repeat": lambda batch, times: batch.repeat(times, interleave=True),
        "tile": lambda batch, times: batch.repeat(times, interleave=False),
        "pad": lambda batch, divisor: pad_dataproto_to_divisor(batch, divisor)[0],
        "pad-unpad": lambda batch, n: unpad_dataproto(*pad_dataproto_to_divisor(batch, n)),
        "union": union,
        "pickle": lambda batch, _: pickle.loads(pickle.dumps(batch)),
    }


def data_proto(extract: bool) -> Call:
    import torch
    from verl import DataProto
    from verl.utils.dataset.rl_dataset import collate_fn

    if extract:
        from verl.utils.model import extract_multi_modal_inputs
    processor, operations = verl_processor(), proto_operations()

    def item(row: RowInput) -> dict[str, Any]:
        """The id is a tensor and the rest is not, so the two halves must move together."""
        images, number = [image.value for image in row.images], torch.tensor([row.id])
        with framework():
            inputs = dict(processor.image_processor(images, return_tensors="pt")) if images else {}
        text = list(row.text.encode())
        return {
            ROW: number,
            "input_ids": number,
            "raw_prompt_ids": text,
            "multi_modal_inputs": inputs,
        }

    def call(job: Job) -> Iterator[Returned]:
        shards = [list(map(item, shard)) for shard in job.shards]
        with framework():
            batch = DataProto.concat([DataProto.from_single_dict(collate_fn(s)) for s in shards])
        for name, argument in job.steps:
            in_place = name in ("reorder", "union")
            with framework(
                None if in_place else [dict(batch.batch.items()), batch.non_tensor_batch]
            ):
                batch = operations[name](batch, argument)
        inputs = list(batch.non_tensor_batch["multi_modal_inputs"])
        if extract:
            with framework():
                joined = extract_multi_modal_inputs(inputs)
            images = share_out(
                images_in(joined), [len(i.get("image_grid_thw", ())) for i in inputs]
            )
        else:
            images = list(map(images_in, inputs))
        texts = [bytes(list(ids)).decode() for ids in batch.non_tensor_batch["raw_prompt_ids"]]
        yield from map(Returned, batch.batch[ROW].flatten().tolist(), images, texts)

    return call


REFERENCES = ("path", "relative", "uri", "data-url", "http")
STORED = (*REFERENCES, "bytes", "hf-bytes", "hf-path")
OPERATIONS = (
    "concat", "chunk", "split", "select", "slice", "reorder", "repeat", "tile", "pad", "pad-unpad",
    "union", "pickle",
)  # fmt: skip
FETCH_IMAGE = "image dicts go to qwen_vl_utils.fetch_image, which has a branch for each form"
JSON_LINES = Limit("container:jsonl", "JSONL is read from 0.7.1 on", versions="<0.7.1")


def _surface(forms: tuple[str, ...], unresized: tuple[str, ...] = (), **fields: Any) -> Surface:
    # Before 0.7 a decoded image passes `fetch_image` by, and the processor resizes it instead.
    by_processor = replace(QWEN_GRID, by="processor", by_versions="<0.7")
    decoded = dict.fromkeys(("hf-bytes", "hf-path"), by_processor)
    resizes = {form: decoded.get(form, QWEN_GRID) for form in forms if form not in unresized}
    defaults: dict[str, Any] = {
        "claim": FETCH_IMAGE,
        "resize_options": True,
        "limits": (QWEN_ASPECT, JSON_LINES),
    }
    return Surface(forms=forms, resizes=resizes, **defaults | fields)


def _rl_dataset(name: str, api: str, forms: tuple[str, ...] = STORED, **fields: Any) -> Surface:
    containers = ("parquet", "jsonl")
    return _surface(forms, name=name, api=api, layer="dataset", containers=containers, **fields)


TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    surfaces=(
        _surface(
            (*REFERENCES, "bytes", "pil"),
            unresized=("pil",),
            name="process-image",
            layer="loader",
            api="verl.utils.dataset.vision_utils.process_image",
            connect=process_image,
        ),
        _surface(
            (*REFERENCES, "pil"),
            name="vision-info",
            layer="loader",
            api="RLHFDataset.process_vision_info",
            connect=partial(vision_info, "process_vision_info"),
            versions=">=0.7",
            effort=0.6,
        ),
        _surface(
            (*REFERENCES, "pil"),
            name="multi-modal-info",
            layer="loader",
            api="RLHFDataset.process_multi_modal_info",
            connect=partial(vision_info, "process_multi_modal_info"),
            versions=">=0.8",
            effort=0.3,
        ),
        _rl_dataset(
            "rlhf",
            "RLHFDataset, length filter off",
            connect=partial(rlhf, False),
            crowd=384,  # opening a dataset costs as much as twenty rows
            effort=0.5,
            patience=4,
        ),
        _rl_dataset(
            "rlhf-filter", "RLHFDataset, length filter on", connect=partial(rlhf, True), effort=0.6
        ),
        _rl_dataset(
            "rlhf-rollout",
            "RLHFDataset, the multi_modal_data that rollouts get",
            connect=partial(rlhf, False, rollout=True),
            unresized=("hf-bytes", "hf-path"),
            versions="<0.7",
            effort=0.6,
        ),
        _rl_dataset(
            "rlhf-strings",
            "RLHFDataset, images as plain strings",
            REFERENCES,
            connect=partial(rlhf, False, strings=True),
            claim="_build_messages has a branch for str and os.PathLike",
            resize_options=False,
            versions=">=0.9",
            effort=0.3,
        ),
        _surface(
            (*REFERENCES, "bytes", "hf-bytes"),
            name="sft",
            layer="dataset",
            api="MultiTurnSFTDataset",
            connect=sft_dataset,
            containers=("parquet",),
            versions=">=0.7.1",
            effort=0.25,
        ),
        _surface(
            ("bytes",),
            name="sft-collator",
            layer="batch",
            api="MultiTurnSFTDataset, SFTTensorCollator",
            connect=sft_collator,
            claim="the SFT trainers collate with pad_mode no_padding by default",
            containers=("parquet",),
            versions=">=0.7.1",
            effort=0.25,
        ),
        _surface(
            ("path", "bytes"),
            name="data-loader",
            layer="batch",
            api="RLHFDataset with two filter workers, DataLoader, collate_fn, DataProto",
            connect=data_loader,
            containers=("parquet",),
            effort=0,  # each call starts two processes, which on Windows import verl anew
            patience=20,
        ),
        _surface(
            ("pil",),
            name="data-proto",
            layer="batch",
            api="collate_fn, DataProto",
            connect=partial(data_proto, False),
            claim="DataProto's docstrings describe each operation row by row",
            resize_options=False,
            operations=OPERATIONS,
        ),
        _surface(
            ("pil",),
            name="micro-batch",
            layer="batch",
            api="DataProto, extract_multi_modal_inputs",
            connect=partial(data_proto, True),
            claim="its docstring: it concatenates the multi-modal inputs of a batch",
            resize_options=False,
            operations=OPERATIONS,
            versions=">=0.6",
            effort=0.3,
        ),
    ),
)
