"""The calls of UniRL's loaders, datasets and batches."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from pixelproof import (
    Call,
    Job,
    Returned,
    ReturnedClip,
    RowInput,
    attempt,
    column,
    each_image,
    framework,
    write_data,
)

EVAL_BATCH_ROWS = 4


def media(row: RowInput, role: str = "condition") -> list[dict[str, str]]:
    images = [{"modality": "image", "role": role, "uri": image.value} for image in row.images]
    return images + [{"modality": "video", "role": role, "uri": clip.value} for clip in row.clips]


def number_in(identifier: str) -> int:
    return int(identifier.partition(":")[0])


def manifest_record(row: RowInput, role: str = "condition") -> dict[str, Any]:
    return {"prompt_id": str(row.id), "prompt": row.text, **column(row, "media", media(row, role))}


def condition_loader() -> Callable[[Any], list[Any]]:
    """Make the function that opens one prompt's references, by the `to_pil` that pipelines call."""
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
        return load([MediaRef(**entry) for entry in media(row)])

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
        """Write one image in the prompt schema, and several in the chat schema."""
        if len(row.images) < 2:
            return {**manifest_record(row), "response": "Yes."}
        parts = [{"type": "image", "image": image.value} for image in row.images]
        question = {"role": "user", "content": [*parts, {"type": "text", "text": row.text}]}
        return {
            "sample_id": row.id,
            "messages": [question, {"role": "assistant", "content": "Yes."}],
        }

    return lambda job: [row for file in write_data(job, record) for row in read(file)]


def primitives_of(batch: Any) -> tuple[list[int], dict[str, Any]]:
    """Return the row ids of a batch, and its texts, images or references by name."""
    parts = getattr(batch, "parts", [batch])  # 0.2 splits a request into parts
    ids = [number_in(sample.removeprefix("prompt:")) for sample in parts[0].sample_ids]
    return ids, primitives_in(batch)


def primitives_in(batch: Any) -> dict[str, Any]:
    parts = getattr(batch, "parts", [batch])
    return {key: value for part in parts for key, value in part.primitives.items()}


def returned_clip(video: Any) -> ReturnedClip:
    with framework():
        return ReturnedClip(video.to_pils())


def batch_rows(batch: Any) -> list[Returned]:
    ids, found = primitives_of(batch)
    images = [[image.to_pil()] for image in found["image"].to_list()] if "image" in found else []
    clips = list(map(returned_clip, found["video"].to_list())) if "video" in found else []
    rows = map(Returned, ids, images + [[]] * len(ids), found["text"].texts)
    return [row._replace(clips=clips[at : at + 1]) for at, row in enumerate(rows)]


def data_source_for(file: str, batch_size: int, *, evaluation: bool = False) -> Any:
    from unirl.data.data_source import MultimodalRLDataSource

    run = SimpleNamespace(data_path=file, eval_data_path=file if evaluation else None, seed=0)
    algorithm = SimpleNamespace(prompts_per_rollout=batch_size)
    return MultimodalRLDataSource(SimpleNamespace(run=run, algorithm=algorithm))


def batch_source(role: str, *, evaluation: bool) -> Callable[[Job], Iterator[Any]]:
    """Make the function that yields the training or evaluation batches of a job's manifests."""
    import unirl.data.data_source  # noqa: F401 - so that a failure here is no finding

    def batches(job: Job) -> Iterator[Any]:
        files = write_data(job, partial(manifest_record, role=role))
        for file, rows in zip(files, job.shards, strict=True):
            with framework():
                # One batch of all the rows, so that no tail is dropped.
                source = data_source_for(file, len(rows), evaluation=evaluation)
                if evaluation:
                    # Clips are stretched to the largest in their batch: a file stays one batch.
                    size = len(rows) if any(row.clips for row in rows) else EVAL_BATCH_ROWS
                    made = list(source.iter_eval_batches(size))
                else:
                    made = [source.get_samples(len(rows))]
            yield from made

    return batches


def data_source(*, evaluation: bool = False) -> Call:
    batches = batch_source("condition", evaluation=evaluation)

    def call(job: Job) -> list[Returned]:
        with framework():
            return [row for batch in batches(job) for row in batch_rows(batch)]

    return call


def prompt_media(*, evaluation: bool = False) -> Call:
    from unirl.models.qwen3_omni.media import load_image_rgb

    batches = batch_source("prompt", evaluation=evaluation)

    def images(refs: list[Any]) -> list[Any]:
        with framework():
            return [load_image_rgb(ref.uri) for ref in refs]

    def call(job: Job) -> Iterator[Returned]:
        for ids, found in map(primitives_of, batches(job)):
            rows = found["media"].rows if "media" in found else [[]] * len(ids)
            for number, refs, text in zip(ids, rows, found["text"].texts, strict=True):
                yield attempt(number, partial(images, refs), text)

    return call


def media_refs() -> Call:
    from unirl.models.qwen3_omni.media import load_image_rgb
    from unirl.types.media import MediaRef, MediaRefs

    operations = operations_of(MediaRefs)

    def call(job: Job) -> list[Returned]:
        shards = [
            [[MediaRef(**entry) for entry in media(row, "prompt")] for row in s] for s in job.shards
        ]
        with framework(shards):
            batch = MediaRefs.concat(list(map(MediaRefs.from_rows, shards)))
        for name, argument in job.steps:
            with framework(batch):
                batch = operations[name](batch, argument)
        with framework():
            return [
                Returned(None, [load_image_rgb(ref.uri) for ref in refs]) for refs in batch.rows
            ]

    return call


def operations_of(kind: Any) -> dict[str, Callable[[Any, Any], Any]]:
    """Return the operations of a subclass of Batch."""
    import torch

    return {
        "concat": lambda batch, stop: kind.concat([batch, batch.slice(0, stop)]),
        "chunk": lambda batch, parts: kind.concat(batch.chunk(parts)[::-1]),
        "select": lambda batch, indices: batch.select(torch.tensor(indices)),
        "reorder": lambda batch, indices: batch.select(torch.tensor(indices)),
        "slice": lambda batch, ends: batch.slice(*ends),
        "repeat": lambda batch, times: batch.repeat_interleave(times),
        "pickle": lambda batch, _: pickle.loads(pickle.dumps(batch)),
    }


def images_batch(*, to_pils: bool) -> Call:
    import PIL.Image
    from torchvision.transforms.functional import to_tensor
    from unirl.types.primitives import Image, Images

    unpack = Images.to_pils if to_pils else lambda batch: [i.to_pil() for i in batch.to_list()]
    operations = operations_of(Images)

    def image_of(row: RowInput) -> Any:
        """Make the public primitive, as a pipeline does with an image of its own."""
        with PIL.Image.open(row.images[0].value) as picture:
            return Image(pixels=to_tensor(picture.convert("RGB")))

    def pack(rows: list[RowInput]) -> Any:
        images = list(map(image_of, rows))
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
