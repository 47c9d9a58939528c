"""A UniRL manifest, through its dataset, its loader and the Images batch."""

import copy
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pixelproof.audit.evidence import Source, Unchecked, is_remote
from pixelproof.audit.options import Options
from pixelproof.audit.route import Parsed, Route, Work, parts_of
from pixelproof.core.job import Returned
from pixelproof.targets.unirl import supervised_reader
from pixelproof.worker.calls import attempt, framework

_BATCH = 8


def parse(record: Any, number: int, folder: Path, options: Options) -> Parsed:
    record = {options.prompt_column: record} if isinstance(record, str) else copy.deepcopy(record)
    media = record.get("media_refs", record.get("media")) or []
    kinds = {(each["modality"].strip().lower(), each["role"].strip().lower()) for each in media}
    if kinds - {("image", "condition")}:
        raise Unchecked("the row holds media other than condition images")
    chat = [part for part in parts_of(record.get("messages") or []) if part.get("type") == "image"]
    sources = []
    for holder, key in [*((each, "uri") for each in media), *((part, "image") for part in chat)]:
        # The framework reads a copy of the manifest elsewhere, so a relative path is joined here.
        if not is_remote(holder[key]) and not holder[key].startswith(("file:", "data:")):
            holder[key] = os.path.join(folder, holder[key].strip())  # noqa: PTH118 - as UniRL does
        sources.append(Source(holder[key]))
    text = record.get(options.prompt_column) or record.get("caption") or ""
    marks = dict.fromkeys({"prompt_id"} | (record.keys() & {"sample_id"}), str(number))
    return Parsed(record | marks, sources, str(text).strip())


def connect(options: Options) -> Callable[[Work], Iterator[Returned]]:
    from unirl.data.data_source import _load_condition_images
    from unirl.data.datasets import TextPromptDataset
    from unirl.types.primitives import Images

    def loaded(item: Any) -> Returned:
        with framework():
            refs = item.get("media_refs", [])
            return attempt(
                int(item["prompt_id"]),
                lambda: _load_condition_images([refs]) or [],
                item["prompt"].strip(),
            )

    def call(work: Work) -> Iterator[Returned]:
        if any("messages" in (row.record or ()) for row in work.rows.values()):
            yield from (row._replace(text=None) for row in supervised_reader()(str(work.file)))
            return
        # Alone, a row that is skipped would read as an empty manifest, which raises.
        with work.file.open("ab") as file:
            file.write(b'\n"last"\n' * (work.file.suffix == ".jsonl"))
        with framework():
            dataset = TextPromptDataset(str(work.file), prompt_key=options.prompt_column)
        items = (dataset[index] for index in range(len(dataset)))
        rows = map(loaded, (item for item in items if item["prompt_id"].isdigit()))
        while batch := list(islice(rows, _BATCH)):
            with framework():
                images = [image for row in batch for image in row.images]
                pictures = iter(
                    [each.to_pil() for each in Images.from_list(images).to_list()] if images else []
                )
            yield from (
                row._replace(images=list(islice(pictures, len(row.images)))) for row in batch
            )

    return call


ROUTE = Route(
    surface="data-source",
    suffixes=(".jsonl", ".json"),
    prompt_column="prompt",
    required=lambda options: [
        (options.prompt_column, "caption", "messages"),
        ("media", "media_refs", "messages"),
    ],
    parse=parse,
    connect=connect,
    grid=None,
)
