"""A target written against the first release, with every public name and field. Never edit it."""

from functools import partial
from pathlib import Path

from pixelproof import (
    Grid,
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
    strategies,
    write_data,
)

NAMES = strategies.file_names(platform="win32")


def loader():
    from tinyvlm import load

    return each_image(load)


def part(image: Ref):
    assert (image.kind, len(image.size)) == ("path", 2)
    return {"image": image.value, **image.options}


def resizer():
    from tinyvlm import load_patches

    return each_image(load=load_patches, argument=part)


def record(row: RowInput):
    assert row.blank in ("empty", "none", "absent")
    images = column(row, "images", [image.value for image in row.images])
    return {"id": row.id, "text": row.text, "conversation": row.conversation, **images}


def dataset():
    from tinyvlm import load, read_rows

    def images(row, file):
        return [load(source, Path(file).parent) for source in row.get("images") or []]

    def call(job: Job):
        for file in write_data(job, record):
            with framework():
                rows = read_rows(file)
            for row in rows:
                yield attempt(row["id"], partial(images, row, file), text=row["text"])

    return call


def batch():
    from tinyvlm import collate

    def call(job: Job):
        assert job.rows == [row for shard in job.shards for row in shard]
        given = [
            {"text": r.text, "id": r.id, "images": [i.value for i in r.images]} for r in job.rows
        ]
        with framework(watch=given):
            rows = collate(given)
        for name, indices in job.steps:
            assert name == "select"
            rows = [rows[index] for index in indices]
        return [Returned(row["id"], row["images"], row["text"], dropped=False) for row in rows]

    return call


GRID = Grid(28, 1, 10**9, by="load_patches", by_versions=">=1", wanted=None)
TARGET = Target(
    name="tinyvlm",
    module="tinyvlm",
    distribution="tiny-vlm",
    requires=("pillow",),
    cases=Path(__file__).parent / "cases",
    shared=False,
    surfaces=(
        Surface(
            name="load",
            layer="loader",
            api="tinyvlm.load",
            connect=loader,
            forms=("path", "uri"),
            claim="load takes a path or a file URI",
            limits=(Limit("alpha", "transparency is not claimed", advisory=True),),
        ),
        Surface(
            name="patches",
            layer="loader",
            api="tinyvlm.load_patches",
            connect=resizer,
            forms=("path",),
            claim="load_patches takes a content part",
            versions=">=2",
            resizes={"path": GRID},
            resize_options=True,
            limits=(Limit("max-pixels", "there is no upper bound", versions="<3"),),
            effort=0.5,
            patience=2,
        ),
        Surface(
            name="rows",
            layer="dataset",
            api="tinyvlm.read_rows",
            connect=dataset,
            forms=("path", "relative"),
            claim="a relative path starts at the data file",
            containers=("jsonl",),
            relative_to="data",
            shuffles=True,
            limits=(Limit("undecodable", "JSON holds only valid Unicode"),),
            crowd=16,
        ),
        Surface(
            name="batch",
            layer="batch",
            api="tinyvlm.collate",
            connect=batch,
            forms=("path",),
            claim="a batch is a list",
            operations=("select",),
            limits=(Limit("many-images", "one image a row", refusal="ValueError: one image"),),
        ),
        Surface(
            name="future",
            layer="loader",
            api="tinyvlm.load",
            connect=loader,
            forms=("path",),
            claim="it comes with release 3",
            versions=">=3",
            effort=0,
        ),
    ),
)
