"""The Hugging Face loaders that most frameworks share."""

from functools import partial
from typing import Any

from pixelproof import (
    Call,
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
)
from pixelproof.api.kinds import MISREAD


def load_image() -> Call:
    from transformers.image_utils import load_image

    return each_image(load_image)


def image_feature() -> Call:
    from datasets import Image

    feature = Image()
    return each_image(lambda value: feature.decode_example(feature.encode_example(value)), stored)


def stored(image: Ref) -> Any:
    return {"bytes": image.value, "path": None} if image.kind == "bytes" else image.value


def parquet_round_trip() -> Call:
    import tempfile

    from datasets import Dataset, Features, Image, Sequence, Value, concatenate_datasets

    features = Features(id=Value("int64"), text=Value("string"), images=Sequence(Image()))

    def there_and_back(rows: list[RowInput], folder: str) -> Any:
        records = [
            {"id": row.id, "text": row.text, "images": None}
            | column(row, "images", list(map(stored, row.images)))
            for row in rows
        ]
        file = f"{folder}/{rows[0].id}.parquet"
        with framework(records):
            Dataset.from_list(records, features).to_parquet(file)
            return Dataset.from_parquet(file)

    def call(job: Job) -> list[Returned]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            parts = [there_and_back(shard, folder) for shard in job.shards]
        with framework():
            dataset = concatenate_datasets(parts)

        def images(index: int) -> list[Any]:
            with framework():
                return dataset[index]["images"] or []

        labels = enumerate(zip(dataset["id"], dataset["text"], strict=True))
        return [attempt(number, partial(images, index), text) for index, (number, text) in labels]

    return call


STORED = ("path", "relative", "bytes", "pil")
FEATURE = "the docstring of datasets.Image lists absolute paths, bytes and PIL images"
RELATIVE = Limit(
    "family:relative", "the docstring promises absolute paths only", advisory=True, kinds=MISREAD
)

TARGET = Target(
    name="huggingface",
    module="transformers",
    distribution="transformers",
    requires=("datasets",),
    shared=True,
    surfaces=(
        Surface(
            name="load-image",
            layer="loader",
            api="transformers.image_utils.load_image",
            connect=load_image,
            forms=("path", "relative", "data-url", "http", "pil"),
            claim="its error message lists URLs, paths, base64 strings and PIL images",
            effort=2,
        ),
        Surface(
            name="image-feature",
            layer="loader",
            api="datasets.Image.encode_example, decode_example",
            connect=image_feature,
            forms=STORED,
            claim=FEATURE,
            uses=("datasets.Image", "datasets.Image.decode_example"),
            limits=(RELATIVE,),
            effort=2,
        ),
        Surface(
            name="parquet",
            layer="dataset",
            api="Dataset.from_list with an Image column, to_parquet, from_parquet",
            connect=parquet_round_trip,
            forms=STORED,
            claim=FEATURE,
            uses=("datasets.Image", "datasets.Image.decode_example"),
            limits=(RELATIVE, Limit("undecodable", "Arrow stores only valid Unicode")),
            effort=2,
        ),
    ),
)
