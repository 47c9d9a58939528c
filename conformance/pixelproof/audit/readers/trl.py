"""TRL's data files: through `datasets`, and the vision collator of SFT or DPO."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pixelproof import (
    QWEN2_5_VL,
    DataFormat,
    Reader,
    Returned,
    StoredRow,
    framework,
)
from pixelproof.api.data_format import ROW, JobOptions, Place, Staged, TracedRow
from pixelproof.api.scenario import MARK
from pixelproof.audit.readers.chats import (
    items_in,
    list_flaw,
    marks_flaw,
    messages_flaw,
    parts_in,
    text_in,
)
from pixelproof.frameworks.trl import ExampleFormat, collator_class, example


def stored_row(column: str, record: Any, options: JobOptions) -> StoredRow:
    is_single = record.get("image") is not None
    images: list[Place] = [("image",)] if is_single else items_in(record, "images")
    if flaw := list_flaw(record, "images"):
        return StoredRow(flaw=flaw)
    if column == "prompt" and isinstance(record[column], str):  # it has the model's own tokens
        return StoredRow(unchecked="a prompt as plain text needs the model's own processor")
    if flaw := messages_flaw(record, column, "TRL"):
        return StoredRow(images, flaw=flaw)
    text = text_in(record, column)
    parts = sum(1 for _, part in parts_in(record, column) if part.get("type") == "image")
    marks = parts or (len(images) if images else text.count(MARK))
    return StoredRow(images, text, flaw=marks_flaw(marks, len(images)))


def audit_reader(options: JobOptions, *, is_paired: bool) -> Reader:
    """Load the files with `datasets`, as TRL's scripts do, and collate their rows."""
    import datasets

    collate = collator_class(is_paired=is_paired)(QWEN2_5_VL.load())

    def load(files: list[str]) -> Any:
        kinds = ["parquet" if file.endswith(".parquet") else "json" for file in files]
        with framework():
            pairs = zip(kinds, files, strict=True)
            parts = [datasets.load_dataset(kind, data_files=file)["train"] for kind, file in pairs]
            return datasets.concatenate_datasets(parts)

    def traced(dataset: Any, index: int, number: int) -> TracedRow:
        try:
            with framework():
                batch = collate([dataset[index]])
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        images = QWEN2_5_VL.read(number, batch).images
        own = images[: len(images) // 2] if is_paired else images  # a pair has each image twice
        return TracedRow(Returned(number, own), batch["input_ids"].shape[1])

    def read(staged: Staged) -> Iterator[TracedRow]:
        dataset = load(staged.files)
        return (traced(dataset, at, n) for at, n in enumerate(dataset[ROW]) if n in staged.records)

    def batch(staged: Staged) -> list[Returned]:
        collate(list(load(staged.files)))
        return []

    settings = {"processor": "a stand-in for Qwen2.5-VL"}
    return Reader(read, load=load, batch=batch, settings=settings, stand_in=True)


def data_format(surface: str, format: ExampleFormat) -> DataFormat:
    return DataFormat(
        surface=surface,
        containers=("parquet", "jsonl", "json"),
        columns=(format,),
        record=partial(example, format=format),
        row=partial(stored_row, "messages" if format == "messages" else "prompt"),
        connect=partial(audit_reader, is_paired=format == "chosen"),
        joins_files=True,
    )


FORMATS = (
    data_format("sft-messages", "messages"),
    data_format("sft-completion", "completion"),
    data_format("dpo-chosen", "chosen"),
)
