"""ms-swift: its image loader, and the way from a dataset row to a template's pixel values."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pixelproof import (
    Call,
    Job,
    Ref,
    Returned,
    RowInput,
    Surface,
    Target,
    chat,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.api.scenario import MARK
from pixelproof.frameworks.qwen_vl_utils import QWEN_GRID, QWEN_LIKE_LOADER
from pixelproof.processors.qwen import QWEN_ASPECT


def load_image() -> Call:
    from swift.template.vision_utils import load_image

    return each_image(load_image)


def entry(image: Ref, structs: bool) -> Any:
    if image.kind in ("bytes", "hf-bytes"):
        return {"bytes": image.value, "path": None}
    return {"bytes": None, "path": image.value} if structs else image.value


def record(row: RowInput, structs: bool = False) -> dict[str, Any]:
    messages = [*chat(row), {"role": "assistant", "content": row.answer}]
    return {"messages": messages, **column(row, "images", [entry(i, structs) for i in row.images])}


def item_encoder() -> Callable[[int, Any], Returned]:
    """Make the function that takes a dataset's item through the training template."""
    from swift.model import get_processor
    from swift.template import get_template

    template = get_template(
        get_processor(QWEN_LIKE_LOADER.folder(), model_type="qwen2_5_vl"),
        template_type="qwen2_5_vl",
    )
    template.set_mode("train")

    def encode(number: int, item: Any) -> Returned:
        try:
            with framework(item):
                encoded = template.encode(item)
        except Exception as error:
            return Returned(number, error=error)
        # No tokens: the template expands only Qwen's own id for a placeholder, which ours is not.
        return QWEN_LIKE_LOADER.read(number, encoded)

    return encode


def dataset_to_template() -> Call:
    from swift.dataset import load_dataset

    encode = item_encoder()

    def returned(item: Any) -> Returned:
        row = encode(int(item["messages"][-1]["content"]), item)
        text = item["messages"][0]["content"].replace(MARK, "")
        return row if row.error else row._replace(text=text)

    def call(job: Job) -> Iterator[Returned]:
        # A column contains strings or structs, not both.
        structs = any("bytes" in i.kind or "hf" in i.kind for row in job.rows for i in row.images)
        files = write_data(job, partial(record, structs=structs))
        with framework():
            items = list(load_dataset(files, num_proc=1)[0])
        return map(returned, items)

    return call


STRINGS = ("path", "relative", "data-url", "http")
STORED = (*STRINGS, "bytes", "hf-bytes", "hf-path")
BRANCHES = "load_file has a branch for URLs, paths, base64 and bytes"

TARGET = Target(
    name="ms-swift",
    module="swift",
    requires=("qwen-vl-utils",),
    surfaces=(
        Surface(
            name="load-image",
            layer="loader",
            api="swift.template.vision_utils.load_image",
            connect=load_image,
            forms=(*STRINGS, "bytes", "pil"),
            claim=BRANCHES,
            effort=2,
            uses=("load_image",),
        ),
        Surface(
            name="template",
            layer="dataset",
            api="swift.dataset.load_dataset, Template.encode",
            connect=dataset_to_template,
            forms=STORED,
            claim=BRANCHES,
            containers=("parquet", "jsonl"),
            resizes=dict.fromkeys(STORED, QWEN_GRID),
            limits=(QWEN_ASPECT,),
            effort=1,
            uses=("datasets.load_dataset", "datasets.Image.decode_example", "load_image"),
        ),
    ),
)
