"""TRL's data files: through `datasets`, and the vision collator of SFT or DPO."""

import os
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
from pixelproof.api.data_format import ROW, STAND_IN, JobOptions, Place, Staged, TracedRow
from pixelproof.api.scenario import MARK
from pixelproof.audit.readers.chats import (
    items_in,
    list_flaw,
    marks_flaw,
    messages_flaw,
    parts_in,
    text_in,
)
from pixelproof.audit.readers.placeholders import unwritten_media, with_flaw
from pixelproof.frameworks.trl import ExampleFormat, collator_class, example


def stored_row(column: str, record: Any, options: JobOptions) -> StoredRow:
    is_single = record.get("image") is not None
    images: list[Place] = [("image",)] if is_single else items_in(record, "images")
    if flaw := list_flaw(record, "images"):
        return StoredRow(flaw=flaw)
    if column == "prompt" and isinstance(record[column], str):  # it has the model's own tokens
        if options.processor in ("", STAND_IN):
            return StoredRow(unchecked="a prompt as plain text needs the model's own processor")
        return StoredRow(images, record[column])
    if flaw := messages_flaw(record, column, "TRL"):
        return StoredRow(images, flaw=flaw)
    text = text_in(record, column)
    parts = sum(1 for _, part in parts_in(record, column) if part.get("type") == "image")
    marks = parts or (len(images) if images else text.count(MARK))
    return StoredRow(images, text, flaw=marks_flaw(marks, len(images)))


def _watched(processor: Any) -> list[Any]:
    """Return a list that gets each image as it goes into the processor's last step."""
    from transformers.image_utils import make_flat_list_of_images

    given, preprocess = list[Any](), processor.image_processor.preprocess

    def watching(images: Any, *arguments: Any, **options: Any) -> Any:
        given.extend(make_flat_list_of_images(images))
        return preprocess(images, *arguments, **options)

    processor.image_processor.preprocess = watching
    return given


def audit_reader(options: JobOptions, *, column: str, is_paired: bool) -> Reader:
    """Load the files with `datasets`, as TRL's scripts do, and collate their rows."""
    import datasets
    from transformers import AutoProcessor
    from transformers.image_transforms import to_pil_image
    from trl import DPOConfig, SFTConfig

    is_stand_in, limit = options.processor in ("", STAND_IN), options.max_prompt_length
    name = os.path.expanduser(options.processor)  # noqa: PTH111 - a name keeps its slash
    processor = QWEN2_5_VL.load() if is_stand_in else AutoProcessor.from_pretrained(name)
    given = [] if is_stand_in else _watched(processor)  # only our own can be inverted
    collate = collator_class(is_paired=is_paired)(processor)
    render = partial(processor.apply_chat_template, tokenize=False)

    image_token, padding = (
        getattr(processor, "image_token_id", None),
        processor.tokenizer.pad_token_id,
    )

    def load(files: list[str]) -> Any:
        kinds = ["parquet" if file.endswith(".parquet") else "json" for file in files]
        with framework():
            pairs = zip(kinds, files, strict=True)
            parts = [datasets.load_dataset(kind, data_files=file)["train"] for kind, file in pairs]
            return datasets.concatenate_datasets(parts)

    def traced(dataset: Any, index: int, number: int) -> TracedRow:
        given.clear()
        try:
            with framework():
                item = dataset[index]
                is_chat = isinstance(item[column], list)
                unwritten = unwritten_media(item[column], render) if is_chat else None
                batch = collate([item])
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        images = (
            QWEN2_5_VL.read(number, batch).images if is_stand_in else [*map(to_pil_image, given)]
        )
        images = images[: len(images) // 2] if is_paired else images  # a pair has each image twice
        ids = max(batch["input_ids"].tolist(), key=lambda ids: len(ids) - ids.count(padding))
        return with_flaw(_measured(Returned(number, images), ids, image_token, limit), unwritten)

    def read(staged: Staged) -> Iterator[TracedRow]:
        dataset = load(staged.files)
        return (traced(dataset, at, n) for at, n in enumerate(dataset[ROW]) if n in staged.records)

    def batch(staged: Staged) -> list[Returned]:
        collate(list(load(staged.files)))
        return []

    return Reader(
        read,
        load=load,
        batch=batch,
        settings={"processor": "a stand-in for Qwen2.5-VL" if is_stand_in else options.processor},
        limit=limit,
        default_limit=(DPOConfig if is_paired else SFTConfig).max_length,
        stand_in=is_stand_in,
    )


def _measured(returned: Returned, ids: list[int], image_token: Any, limit: int | None) -> TracedRow:
    """Say what `max_length` does to a row: TRL cuts off its end."""
    row = TracedRow(returned, len(ids), image_tokens=ids.count(image_token))
    if not limit or len(ids) <= limit:
        return row
    if image_token in ids[limit:]:
        return row._replace(overlong=True, output="max_length cuts into an image's tokens")
    return row._replace(
        overlong=True, is_cut=True, output=f"max_length cuts {len(ids) - limit} tokens"
    )


def data_format(surface: str, format: ExampleFormat) -> DataFormat:
    column = "messages" if format == "messages" else "prompt"
    return DataFormat(
        surface=surface,
        containers=("parquet", "jsonl", "json"),
        columns=(format,),
        record=partial(example, format=format),
        row=partial(stored_row, column),
        connect=partial(audit_reader, column=column, is_paired=format == "chosen"),
        options=("processor", "max_prompt_length"),
        joins_files=True,
    )


FORMATS = (
    data_format("sft-messages", "messages"),
    data_format("sft-completion", "completion"),
    data_format("dpo-chosen", "chosen"),
)
