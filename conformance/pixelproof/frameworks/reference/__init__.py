"""The reference target: proof that the laws can all be met, and a pattern for a new target."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

from pixelproof import (
    QWEN2_5_VL,
    Call,
    Grid,
    Job,
    Request,
    Returned,
    RowInput,
    Surface,
    Target,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.processors.chat import turns_in

STRINGS = ("path", "relative", "uri", "data-url", "http")
FORMS = (*STRINGS, "bytes", "pil")


def loader() -> Call:
    from pixelproof.frameworks.reference.library import load

    return each_image(load)


def resizing_loader() -> Call:
    from pixelproof.frameworks.reference.library import load_for_patches

    return each_image(load_for_patches)


def record(row: RowInput) -> dict[str, Any]:
    return {"id": row.id, "text": row.text, **column(row, "images", [i.value for i in row.images])}


def manifest_reader() -> Callable[[list[str]], list[Returned]]:
    from pixelproof.frameworks.reference.library import read_manifests

    def read(files: list[str]) -> list[Returned]:
        with framework(files):
            samples = read_manifests(files)
        return [Returned(sample.id, sample.images, sample.text) for sample in samples]

    return read


def dataset() -> Call:
    read = manifest_reader()
    return lambda job: read(write_data(job, record))


def batch() -> Call:
    from pixelproof.frameworks.reference.library import Batch, sample_of

    empty = Batch([], [], [])
    operations: dict[str, Callable[[Batch, Any], Batch]] = {
        "concat": lambda batch, stop: batch + batch.slice(0, stop),
        "split": lambda batch, size: sum(batch.split(size)[::-1], empty),
        "select": Batch.select,
        "reorder": Batch.select,
        "slice": lambda batch, ends: batch.slice(*ends),
        "repeat": Batch.repeat,
        "mask": Batch.mask,
        "pickle": lambda batch, _: pickle.loads(pickle.dumps(batch)),
    }

    def call(job: Job) -> list[Returned]:
        shards = [list(map(record, shard)) for shard in job.shards]
        with framework(shards):
            whole = sum((Batch.collate(list(map(sample_of, shard))) for shard in shards), empty)
        for name, argument in job.steps:
            with framework(whole):
                whole = operations[name](whole, argument)
        return list(map(Returned, whole.ids, whole.images, whole.texts))

    return call


def trainer() -> Call:
    from pixelproof.frameworks.reference.training_path import Task, collate, roll_out

    def call(job: Job) -> Iterator[Returned]:
        requests: list[Request] = []

        def server(prompt: list[int], images: list[Any]) -> list[int]:
            """Stand in for an inference server, whose answer is the number of the request."""
            requests.append(Request(turns_in(prompt), tuple(images)))
            return list(str(len(requests) - 1).encode())

        tasks = [Task(r.id, r.messages, [i.value for i in r.images], r.reward) for r in job.rows]
        with framework(tasks):
            kept = roll_out(tasks, server, job.limit)
            if not kept:
                return
            tensors = collate(kept)
        tokens = [
            QWEN2_5_VL.tokens(
                tensors["input_ids"][at],
                attention_mask=tensors["attention_mask"][at],
                position_ids=tensors["position_ids"][at],
                token_types=tensors["token_types"][at],
            )._replace(limited=range(len(trajectory.prompt)))
            for at, trajectory in enumerate(kept)
        ]
        rows = QWEN2_5_VL.read_batch([trajectory.task.id for trajectory in kept], tensors, tokens)
        for row, kept_row, reward in zip(rows, kept, tensors["rewards"], strict=True):
            yield row._replace(request=requests[int(bytes(kept_row.response))], reward=reward)

    return call


CLAIM = "read_bytes has a branch for each form"
TARGET = Target(
    name="reference",
    module="pixelproof.frameworks.reference.library",
    surfaces=(
        Surface(
            name="loader", layer="loader", api="load", connect=loader, forms=FORMS, claim=CLAIM
        ),
        Surface(
            name="resizer",
            layer="loader",
            api="load_for_patches",
            connect=resizing_loader,
            forms=("path", "bytes", "pil"),
            claim=CLAIM,
            resizes=dict.fromkeys(FORMS, Grid(step=28, min_pixels=1, max_pixels=10**9)),
        ),
        Surface(
            name="dataset",
            layer="dataset",
            api="read_manifests",
            connect=dataset,
            forms=STRINGS,
            claim=CLAIM,
            containers=("jsonl",),
            relative_to="data",
        ),
        Surface(
            name="batch",
            layer="batch",
            api="Batch",
            connect=batch,
            forms=("path", "bytes"),
            claim="a Batch acts like a list of samples",
            operations=(
                "concat",
                "split",
                "select",
                "reorder",
                "slice",
                "repeat",
                "mask",
                "pickle",
            ),
        ),
        Surface(
            name="trainer",
            layer="batch",
            api="roll_out, collate",
            connect=trainer,
            forms=("path", "bytes"),
            claim=CLAIM,
            crowd=16,
            processor=QWEN2_5_VL,
            chat=("messages",),
            overlong="drops",
            rollout=True,
            without_sweeps=("names", "paths", "looks", "huge", "forms"),
        ),
    ),
)
