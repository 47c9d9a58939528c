"""ms-swift: its image loader, and the way from a dataset row to a template's pixel values."""

from collections.abc import Iterator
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
    attempt,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.processors.qwen import QWEN_ASPECT, QWEN_GRID, images_in, qwen_folder


def load_image() -> Call:
    from swift.template.vision_utils import load_image

    return each_image(load_image)


def entry(image: Ref, structs: bool) -> Any:
    if image.kind in ("bytes", "hf-bytes"):
        return {"bytes": image.value, "path": None}
    return {"bytes": None, "path": image.value} if structs else image.value


def dataset_to_template() -> Call:
    from swift.dataset import load_dataset
    from swift.model import get_processor
    from swift.template import get_template

    template = get_template(
        get_processor(qwen_folder(), model_type="qwen2_5_vl"), template_type="qwen2_5_vl"
    )
    template.set_mode("train")

    def record(row: RowInput, structs: bool) -> dict[str, Any]:
        question = {"role": "user", "content": "<image>" * len(row.images) + row.text}
        messages = [question, {"role": "assistant", "content": str(row.id)}]
        return {
            "messages": messages,
            **column(row, "images", [entry(i, structs) for i in row.images]),
        }

    def encode(item: Any) -> list[Any]:
        with framework(item):
            encoded = template.encode(item)
        return images_in(encoded)

    def call(job: Job) -> Iterator[Returned]:
        # A column holds strings or structs, not both.
        structs = any("bytes" in i.kind or "hf" in i.kind for row in job.rows for i in row.images)
        files = write_data(job, partial(record, structs=structs))
        with framework():
            items = list(load_dataset(files, num_proc=1)[0])
        for item in items:
            question, answer = (message["content"] for message in item["messages"])
            yield attempt(int(answer), partial(encode, item), question.replace("<image>", ""))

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
            effort=3,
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
            effort=2,
            uses=("datasets.load_dataset", "load_image"),
        ),
    ),
)
