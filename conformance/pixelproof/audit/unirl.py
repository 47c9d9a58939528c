"""A UniRL manifest, through its dataset, its loader and the Images batch."""

import copy
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pixelproof.audit.evidence import Source, Unchecked, is_remote
from pixelproof.audit.options import Options
from pixelproof.audit.route import Parsed, Route, Work, parts_of
from pixelproof.model.job import Returned
from pixelproof.targets.unirl.calls import batch_rows, number_in, supervised_reader
from pixelproof.worker.calls import framework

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
    # The user's own id stays in the mark, since the framework turns some ids down.
    keys = {"prompt_id"} | (record.keys() & {"sample_id"})
    marks = {key: f"{number}:{record.get(key, '')}" for key in keys}
    return Parsed(record | marks, sources, str(text).strip())


def connect(options: Options) -> Callable[[Work], Iterator[Returned]]:
    from unirl.data.data_source import MultimodalRLDataSource

    if options.prompt_column != "prompt":
        raise ValueError("UniRL's data source reads only the column 'prompt'")

    def call(work: Work) -> Iterator[Returned]:
        file = str(work.file)
        if any("messages" in (row.record or ()) for row in work.rows.values()):
            yield from (row._replace(text=None) for row in supervised_reader()(file))
            return
        if file.endswith(".jsonl"):  # alone, a skipped row would read as an empty manifest
            with work.file.open("ab") as stream:
                stream.write(b'\n{"prompt": "last", "prompt_id": "-1"}\n')
        run = SimpleNamespace(data_path=file, eval_data_path=None, seed=0)
        with framework():
            algorithm = SimpleNamespace(prompts_per_rollout=1)
            source = MultimodalRLDataSource(SimpleNamespace(run=run, algorithm=algorithm))
            every = [source.train_dataset[at] for at in range(len(source.train_dataset))]
        rows = (item for item in every if item["prompt_id"] != "-1")
        while items := list(islice(rows, _BATCH)):
            yield from (
                row._replace(text=row.text and row.text.strip()) for row in collated(source, items)
            )

    def collated(source: Any, items: list[Any]) -> list[Returned]:
        """As the source's DataLoader would, but in order and with the tail."""
        try:
            with framework():
                return batch_rows(source._collate_text(items))
        except Exception as error:
            if len(items) == 1:
                return [Returned(number_in(items[0]["prompt_id"]), error=error)]
            alone = [row for item in items for row in collated(source, [item])]
            if not any(row.error for row in alone):  # it refuses text-only rows beside images
                return [row if row.images else Returned(row.id, error=error) for row in alone]
            sound = [item for item, row in zip(items, alone, strict=True) if not row.error]
            return [row for row in alone if row.error] + (collated(source, sound) if sound else [])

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
    resize=None,
)
