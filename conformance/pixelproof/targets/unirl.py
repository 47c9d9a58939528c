"""UniRL: its condition and SFT loaders, its manifests, and the Images batch."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from pixelproof import (
    Call,
    Job,
    Limit,
    Returned,
    RowInput,
    Surface,
    Target,
    attempt,
    column,
    each_image,
    framework,
    write_data,
)


def media(row: RowInput) -> list[dict[str, str]]:
    return [{"modality": "image", "role": "condition", "uri": image.value} for image in row.images]


def number_in(identifier: str) -> int:
    return int(identifier.partition(":")[0])


def manifest_record(row: RowInput) -> dict[str, Any]:
    return {"prompt_id": str(row.id), "prompt": row.text, **column(row, "media", media(row))}


def condition_loader() -> Callable[[Any], list[Any]]:
    """From one prompt's media references to PIL images, by the `to_pil` that pipelines call."""
    import torchvision  # noqa: F401 - or the first call would, and be charged for it
    from unirl.data.data_source import _load_condition_images

    def load(refs: Any) -> list[Any]:
        with framework(refs):
            return [image.to_pil() for image in _load_condition_images([refs]) or []]

    return load


def condition_images() -> Call:
    from unirl.types.media import MediaRef

    load = condition_loader()

    def images(row: RowInput) -> list[Any]:
        return load([MediaRef(**each) for each in media(row)])

    return lambda job: [attempt(row.id, partial(images, row)) for row in job.rows]


def sft_load_image() -> Call:
    from unirl.train.sft.track_builder import _load_pil_image

    return each_image(_load_pil_image)


def load_image_rgb() -> Call:
    from unirl.models.qwen3_omni.media import load_image_rgb

    return each_image(load_image_rgb)


def manifest_reader() -> Callable[[str], Iterator[Returned]]:
    from unirl.data.datasets import TextPromptDataset

    load = condition_loader()

    def read(file: str) -> Iterator[Returned]:
        with framework():
            dataset = TextPromptDataset(file)
            items = [dataset[index] for index in range(len(dataset))]
        for item in items:
            yield attempt(
                int(item["prompt_id"]), partial(load, item.get("media_refs", [])), item["prompt"]
            )

    return read


def prompt_dataset() -> Call:
    read = manifest_reader()
    return lambda job: [row for file in write_data(job, manifest_record) for row in read(file)]


def supervised_reader() -> Callable[[str], Iterator[Returned]]:
    from unirl.data.sft import SupervisedDataset, message_content_image_uris
    from unirl.train.sft.track_builder import _load_pil_images, _media_uris

    def load(record: Any) -> list[Any]:
        with framework():
            uris = _media_uris(record, role="condition", modality="image")
            for message in record.get("messages", ()):
                uris += message_content_image_uris(message)
            return _load_pil_images(uris, max_workers=2)

    def read(file: str) -> Iterator[Returned]:
        with framework():
            dataset = SupervisedDataset(file)
            records = [dataset[index] for index in range(len(dataset))]
        for record in records:
            yield attempt(number_in(record["sample_id"]), partial(load, record), prompt_of(record))

    return read


def prompt_of(record: Any) -> str:
    content = record.get("prompt") or record["messages"][0].get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def supervised_dataset() -> Call:
    read = supervised_reader()

    def record(row: RowInput) -> dict[str, Any]:
        """One image goes by the prompt schema; several need the chat schema."""
        if len(row.images) < 2:
            return {**manifest_record(row), "response": "Yes."}
        parts = [{"type": "image", "image": image.value} for image in row.images]
        question = {"role": "user", "content": [*parts, {"type": "text", "text": row.text}]}
        return {
            "sample_id": row.id,
            "messages": [question, {"role": "assistant", "content": "Yes."}],
        }

    return lambda job: [row for file in write_data(job, record) for row in read(file)]


def batch_rows(batch: Any) -> list[Returned]:
    parts = getattr(batch, "parts", [batch])  # 0.2 splits a request into parts
    found = {key: value for part in parts for key, value in part.primitives.items()}
    images = [[each.to_pil()] for each in found["image"].to_list()] if "image" in found else []
    ids = [number_in(sample.removeprefix("prompt:")) for sample in parts[0].sample_ids]
    return list(map(Returned, ids, images + [[]] * len(ids), found["text"].texts))


def data_source() -> Call:
    from unirl.data.data_source import MultimodalRLDataSource

    def call(job: Job) -> Iterator[Returned]:
        for file, rows in zip(write_data(job, manifest_record), job.shards, strict=True):
            run = SimpleNamespace(data_path=file, eval_data_path=None, seed=0)
            algorithm = SimpleNamespace(prompts_per_rollout=len(rows))  # so no tail is dropped
            with framework():
                source = MultimodalRLDataSource(SimpleNamespace(run=run, algorithm=algorithm))
                returned = batch_rows(source.get_samples(len(rows)))
            yield from returned

    return call


def images_batch(to_pils: bool) -> Call:
    import torch
    from unirl.data.data_source import _load_condition_images
    from unirl.types.media import MediaRef
    from unirl.types.primitives import Images

    unpack = Images.to_pils if to_pils else lambda batch: [i.to_pil() for i in batch.to_list()]
    operations: dict[str, Callable[[Any, Any], Any]] = {
        "concat": lambda batch, stop: Images.concat([batch, batch.slice(0, stop)]),
        "chunk": lambda batch, parts: Images.concat(batch.chunk(parts)[::-1]),
        "select": lambda batch, indices: batch.select(torch.tensor(indices)),
        "reorder": lambda batch, indices: batch.select(torch.tensor(indices)),
        "slice": lambda batch, ends: batch.slice(*ends),
        "repeat": lambda batch, times: batch.repeat_interleave(times),
        "pickle": lambda batch, _: pickle.loads(pickle.dumps(batch)),
    }

    def pack(rows: list[RowInput]) -> Any:
        with framework():
            images = _load_condition_images(
                [[MediaRef(**each) for each in media(row)] for row in rows]
            )
        with framework(images):
            return Images.from_list(images)

    def call(job: Job) -> list[Returned]:
        shards = list(map(pack, job.shards))
        with framework():
            batch = Images.concat(shards) if len(shards) > 1 else shards[0]
        for name, argument in job.steps:
            with framework(batch):
                batch = operations[name](batch, argument)
        with framework():
            return [Returned(None, [image]) for image in unpack(batch)]

    return call


LOCAL = ("path", "relative")
OPENS_PATHS = "a media uri goes to PIL.Image.open"
MANIFESTS = "_resolve_media_uri joins a relative uri to the manifest's folder"
ONE_IMAGE = Limit(
    "many-images",
    "a prompt has one condition image at most",
    refusal="ValueError: .*(at most one|<=1)",
)
ALL_OR_NONE = Limit(
    "text-only any:image",
    "a batch has images in all rows or none",
    refusal="ValueError: .*(incomplete|Heterogeneous)",
)
ONE_SIZE = Limit(
    "mixed-sizes",
    "mixed sizes may be refused, loudly",
    refusal="(?i)(Value|NotImplemented|Assertion)Error: "
    ".*(size|shape|uniform|resolution|dimension|homogeneous)",
)
ONE_EACH = tuple(
    Limit(when, "Images holds one image for each row") for when in ("many-images", "text-only")
)
FROM_MANIFEST: dict[str, Any] = {
    "forms": LOCAL,
    "claim": MANIFESTS,
    "containers": ("jsonl", "json"),
    "relative_to": "data",
}
IMAGES: dict[str, Any] = {
    "layer": "batch",
    "uses": ("Images",),
    "forms": ("path",),
    "claim": "Images is a Batch, whose operations work on its samples",
    "operations": ("concat", "chunk", "select", "reorder", "slice", "repeat", "pickle"),
    "limits": (ONE_SIZE, *ONE_EACH),
}

TARGET = Target(
    name="unirl",
    module="unirl",
    requires=("torchvision",),
    surfaces=(
        Surface(
            name="condition-images",
            layer="loader",
            api="unirl.data.data_source._load_condition_images",
            connect=condition_images,
            forms=LOCAL,
            claim=OPENS_PATHS,
            limits=(ONE_IMAGE,),
            effort=2.5,
        ),
        Surface(
            name="sft-load-image",
            layer="loader",
            api="unirl.train.sft.track_builder._load_pil_image",
            connect=sft_load_image,
            forms=LOCAL,
            claim=OPENS_PATHS,
            versions=">=0.2",
            effort=0.6,
        ),
        Surface(
            name="load-image-rgb",
            layer="loader",
            api="unirl.models.qwen3_omni.media.load_image_rgb",
            connect=load_image_rgb,
            forms=(*LOCAL, "http"),
            claim="it has a branch for http(s), and opens anything else as a path",
            versions=">=0.2",
            effort=0.6,
        ),
        Surface(
            name="prompt-dataset",
            layer="dataset",
            api="TextPromptDataset, _load_condition_images",
            connect=prompt_dataset,
            uses=("TextPromptDataset",),
            limits=(ONE_IMAGE,),
            effort=2.5,
            crowd=192,  # its calls are so cheap that a scenario costs as much as a dozen rows
            **FROM_MANIFEST,
        ),
        Surface(
            name="supervised-dataset",
            layer="dataset",
            api="SupervisedDataset, _load_pil_images",
            connect=supervised_dataset,
            versions=">=0.2",
            **FROM_MANIFEST,
        ),
        Surface(
            name="data-source",
            layer="batch",
            api="MultimodalRLDataSource.get_samples",
            connect=data_source,
            uses=("TextPromptDataset", "Images"),
            limits=(ONE_IMAGE, ALL_OR_NONE, ONE_SIZE),
            effort=2.5,
            **FROM_MANIFEST,
        ),
        Surface(
            name="images",
            api="Images.from_list, concat, to_list",
            connect=partial(images_batch, to_pils=False),
            effort=2.5,
            **IMAGES,
        ),
        Surface(
            name="images-to-pils",
            api="Images.from_list, concat, to_pils",
            connect=partial(images_batch, to_pils=True),
            versions=">=0.2",
            effort=0.6,
            **IMAGES,
        ),
    ),
)
