"""The reference target: proof that the laws can all be met, and a pattern for a new target."""

import pickle
from collections.abc import Callable
from typing import Any

from pixelproof import (
    Call,
    Grid,
    Job,
    Returned,
    RowInput,
    Surface,
    Target,
    column,
    each_image,
    framework,
    write_data,
)

STRINGS = ("path", "relative", "uri", "data-url", "http")
FORMS = (*STRINGS, "bytes", "pil")


def loader() -> Call:
    from pixelproof.targets.reference.library import load

    return each_image(load)


def resizing_loader() -> Call:
    from pixelproof.targets.reference.library import load_for_patches

    return each_image(load_for_patches)


def record(row: RowInput) -> dict[str, Any]:
    return {"id": row.id, "text": row.text, **column(row, "images", [i.value for i in row.images])}


def dataset() -> Call:
    from pixelproof.targets.reference.library import read_manifests

    def call(job: Job) -> list[Returned]:
        files = write_data(job, record)
        with framework(files):
            samples = read_manifests(files)
        return [Returned(sample.id, sample.images, sample.text) for sample in samples]

    return call


def batch() -> Call:
    from pixelproof.targets.reference.library import Batch, sample_of

    empty = Batch([], [], [])
    operations: dict[str, Callable[[Batch, Any], Batch]] = {
        "concat": lambda batch, stop: batch + batch.slice(0, stop),
        "split": lambda batch, size: sum(batch.split(size)[::-1], empty),
        "select": Batch.select,
        "reorder": Batch.select,
        "slice": lambda batch, ends: batch.slice(*ends),
        "repeat": Batch.repeat,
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


CLAIM = "read_bytes has a branch for each form"
TARGET = Target(
    name="reference",
    module="pixelproof.targets.reference.library",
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
            operations=("concat", "split", "select", "reorder", "slice", "repeat", "pickle"),
        ),
    ),
)
