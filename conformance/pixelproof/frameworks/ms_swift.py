"""ms-swift: its image loader, and the way from a dataset row to a template's pixel values."""

import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pixelproof import (
    Call,
    DataFormat,
    Job,
    Reader,
    Ref,
    Returned,
    RowInput,
    StoredRow,
    Surface,
    Target,
    chat,
    column,
    each_image,
    framework,
    write_data,
)
from pixelproof.api.data_format import ROW, JobOptions, Place, Staged, TracedRow
from pixelproof.api.scenario import MARK
from pixelproof.audit.readers.chats import items_in, marks_flaw, messages_flaw, parts_in, text_in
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


def stored_row(record: Any, options: JobOptions) -> StoredRow:
    if record.get("videos") or record.get("audios"):
        files = [at for each in ("images", "videos", "audios") for at in items_in(record, each)]
        return StoredRow(unchecked="the row contains video or audio", other_files=files)
    column = "images" if "images" in record else "image"
    is_single = isinstance(record.get(column), str | dict)
    images: list[Place] = [(column,)] if is_single else items_in(record, column)
    if flaw := messages_flaw(record, "messages", "ms-swift"):
        return StoredRow(images, flaw=flaw)
    parts = parts_in(record, "messages")
    images += (place for place, part in parts if part.get("image") or part.get("image_url"))
    text = text_in(record, "messages")
    # The template adds the marks that are lacking.
    return StoredRow(images, text, flaw=marks_flaw(max(text.count(MARK), len(images)), len(images)))


def audit_reader(options: JobOptions) -> Reader:
    from swift.dataset import load_dataset

    encode = item_encoder()

    def load(files: list[str]) -> Any:
        with framework():
            return load_dataset(files, num_proc=1, remove_unused_columns=False)[0]

    def traced(item: Any) -> TracedRow:
        """Its lazy dataset logs a row that cannot be encoded, and trains on another one."""
        row = encode(item.pop(ROW), item)
        if row.error:
            said = "".join(traceback.format_exception(row.error))
            return TracedRow(Returned(row.id, dropped=True), output=said)
        return TracedRow(row)

    def read(staged: Staged) -> Iterator[TracedRow]:
        return (traced(item) for item in load(staged.files) or () if item[ROW] in staged.records)

    return Reader(read, load=load, settings={"processor": "a stand-in for Qwen2.5-VL"})


STRINGS = ("path", "relative", "data-url", "http")
STORED = (*STRINGS, "bytes", "hf-bytes", "hf-path")
BRANCHES = "load_file has a branch for URLs, paths, base64 and bytes"

TARGET = Target(
    name="ms-swift",
    module="swift",
    requires=("qwen-vl-utils",),
    formats=(
        DataFormat(
            surface="template",
            containers=("parquet", "jsonl", "json"),
            columns=("messages",),
            record=record,
            row=stored_row,
            connect=audit_reader,
            joins_files=True,
            strips_references=True,
        ),
    ),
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
