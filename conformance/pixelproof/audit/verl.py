"""A VERL dataset, through RLHFDataset with its length filter on."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from pixelproof.audit.evidence import ANY_SIZE, Source, Unchecked, is_remote
from pixelproof.audit.options import Options
from pixelproof.audit.route import OVER_LIMIT, Parsed, Route, Work, parts_of
from pixelproof.model.job import Returned
from pixelproof.targets.verl.rl import ROW, rl_dataset_opener, rl_item_reader
from pixelproof.worker.calls import framework

# A struct has every key that any image of the file has, and so tells of the other rows.
_KEYS = {
    "bytes": "any:family:bytes",
    "image": "any:family:path",
    "max_pixels": "any:max-pixels",
    "resized_height": "any:resize-to",
}


def _source(entry: Any) -> Source:
    if not isinstance(entry, dict):
        return Source(entry if isinstance(entry, str | bytes) else None)
    values = (entry.get(key) for key in ("bytes", "image", "image_url", "path"))
    value = next((each for each in values if isinstance(each, str | bytes)), None)
    traits = frozenset(trait for key, trait in _KEYS.items() if key in entry)
    return Source(value, traits, entry.get("max_pixels") or 0)


def _stored_paths(value: Any) -> Iterator[str]:
    """The path of each Hugging Face file struct that holds no bytes, however deep."""
    if isinstance(value, dict):
        if isinstance(value.get("path"), str) and value.get("bytes", b"") is None:
            yield value["path"]
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _stored_paths(item)


def parse(record: Any, number: int, folder: Path, options: Options) -> Parsed:
    prompt, images = record[options.prompt_column], record.get(options.image_column)
    inline = parts_of(prompt)
    if (
        record.get("videos")
        or record.get("audios")
        or any(p.get("video") or p.get("audio") for p in inline)
    ):
        raise Unchecked("the row holds video or audio")
    others = {key: value for key, value in record.items() if key != options.image_column}
    if any(map(is_remote, _stored_paths(others))):
        raise Unchecked("another column holds a remote file, which `datasets` would fetch")
    if not isinstance(images, list | None):
        return Parsed(
            {**record, ROW: number}, [_source(images)], problem="the images are not a list"
        )
    entries = [*(images or []), *(p for p in inline if p.get("image") or p.get("image_url"))]
    marks = sum(
        each["content"].count("<image>") for each in prompt if isinstance(each["content"], str)
    )
    problem = "" if marks == len(images or []) else "the <image> marks do not match the images"
    return Parsed({**record, ROW: number}, list(map(_source, entries)), problem=problem)


def connect(options: Options) -> Callable[[Work], Iterator[Returned]]:
    open_dataset = rl_dataset_opener(options.processor)
    returned = rl_item_reader(rollout=True, folder=options.processor)
    columns = {"prompt_key": options.prompt_column, "image_key": options.image_column}

    def filtered(work: Work, limit: int) -> tuple[Any, list[int], list[str]]:
        said = io.StringIO()
        with redirect_stdout(said), redirect_stderr(said):
            dataset = open_dataset([str(work.file)], max_prompt_length=limit, **columns)
        tracebacks = said.getvalue().split("Error processing one of the samples, skipping...")[1:]
        return dataset, list(dataset.dataframe[ROW]), tracebacks

    def call(work: Work) -> Iterator[Returned]:
        dataset, kept, tracebacks = filtered(work, options.max_prompt_length)
        lost = [number for number in work.rows if number not in kept]
        if len(lost) != len(tracebacks):  # the filter does not say which were merely too long
            _, readable, tracebacks = filtered(work, 10**9)
            work.output.update({number: OVER_LIMIT for number in lost if number in readable})
            lost = [number for number in lost if number not in readable]
        work.output.update(zip(lost, tracebacks, strict=False))
        for index, number in enumerate(kept):
            try:
                with framework():
                    item = dataset[index]
            except Exception as error:
                yield Returned(number, error=error)
            else:
                yield returned(item)._replace(text=None)

    return call


ROUTE = Route(
    surface="rlhf-filter",
    suffixes=(".parquet", ".jsonl", ".json"),
    prompt_column="prompt",
    required=lambda options: [(options.prompt_column,), (options.image_column,)],
    parse=parse,
    connect=connect,
    resize=ANY_SIZE,
)
