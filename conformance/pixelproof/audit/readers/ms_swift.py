"""ms-swift's data files: through `load_dataset` and the training template."""

import traceback
from collections.abc import Iterator
from typing import Any

from pixelproof import (
    DataFormat,
    Reader,
    Returned,
    StoredRow,
    framework,
)
from pixelproof.api.data_format import ROW, JobOptions, Place, Staged, TracedRow
from pixelproof.api.scenario import MARK
from pixelproof.audit.readers.chats import items_in, marks_flaw, messages_flaw, parts_in, text_in
from pixelproof.frameworks.ms_swift import item_encoder, record


def stored_row(record: Any, options: JobOptions) -> StoredRow:
    if record.get("videos") or record.get("audios"):
        files = [at for column in ("images", "videos", "audios") for at in items_in(record, column)]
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


FORMATS = (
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
)
