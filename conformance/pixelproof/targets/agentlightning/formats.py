"""The chats that an agent sends, for the audit: through the server to the training batch."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import islice
from typing import Any

from pixelproof import DataFormat, Flaw, Reader, Returned, RowInput, StoredRow, chat
from pixelproof.model.data_format import JobOptions, Staged, TracedRow, value_at
from pixelproof.model.job import answer_of
from pixelproof.model.scenario import MARK
from pixelproof.model.tensors import Turn
from pixelproof.processors.chat import encode_prompt
from pixelproof.targets.agentlightning.batches import batch_reader
from pixelproof.targets.agentlightning.server import Episode, episode_recorder, model_request
from pixelproof.targets.chats import messages_flaw, parts_in, text_in
from pixelproof.targets.qwen_vl_utils import QWEN_LIKE_LOADER

_BATCH = 4
_PART = 'Write it as a content part: {"type": "image_url", "image_url": {"url": "file:///a.png"}}.'
_MARK = Flaw("the text has an <image> mark, and the row has no image_url part", _PART)
_OTHER_PART = Flaw("an image is not an image_url part", _PART)
_BARE = Flaw("an image is a bare path, not a URL", _PART, only_explains=True)


def record(row: RowInput) -> dict[str, Any]:
    return {"messages": chat(row, lambda i: {"type": "image_url", "image_url": {"url": i.value}})}


def stored_row(record: Any, options: JobOptions) -> StoredRow:
    column = options.prompt_column or "messages"
    if flaw := messages_flaw(record, column, "an agent"):
        return StoredRow(flaw=flaw)
    parts, text = list(parts_in(record, column)), text_in(record, column)
    types = {str(part.get("type")) for _, part in parts}
    if any("video" in each or "audio" in each for each in types):
        return StoredRow(unchecked="the row has video or audio")
    images = [(*place, "image_url") for place, part in parts if part.get("type") == "image_url"]
    entries = (value_at(record, place) for place in images)
    urls = [each["url"] if isinstance(each, dict) else each for each in entries]
    flaws = (
        _OTHER_PART if types & {"image", "input_image"} else None,
        _MARK if MARK in text and not images else None,
        None if all(url.startswith(("data:", "file:", "http")) for url in urls) else _BARE,
    )
    return StoredRow(images, text, flaw=next(filter(None, flaws), None))


def reader(options: JobOptions) -> Reader:
    record_episodes, read_batch = episode_recorder(), batch_reader(QWEN_LIKE_LOADER)
    column = options.prompt_column or "messages"

    def prompt_ids(staged: Staged, number: int) -> list[int]:
        """Count as an inference server would. Past Qwen's aspect ratio, any count will do."""
        sizes = [each if max(each) <= 200 * min(each) else (1, 1) for each in staged.sizes[number]]
        text = text_in(staged.records[number], column).replace(MARK, "")
        turns = [Turn("user", MARK * len(sizes) + text.encode(errors="replace").decode())]
        return encode_prompt(turns, map(QWEN_LIKE_LOADER.count_tokens, sizes))

    def batch(staged: Staged, numbers: list[int]) -> Iterator[TracedRow]:
        prompts = {number: prompt_ids(staged, number) for number in numbers}
        episodes = [
            Episode([model_request(staged.records[number][column], ids, answer_of(number))])
            for number, ids in prompts.items()
        ]
        with redirect_stdout(io.StringIO()) as said:
            rows = read_batch(record_episodes(episodes))
        for at, row in enumerate(rows):
            own = (line for line in said.getvalue().splitlines() if f"marking row {at} " in line)
            yield TracedRow(row, len(prompts[row.id or 0]), output="\n".join(own))

    def read(staged: Staged) -> Iterator[TracedRow]:
        chats = []
        for number, each in staged.records.items():
            if isinstance(each, dict) and not messages_flaw(each, column, ""):
                chats.append(number)
            else:
                yield TracedRow(Returned(number, dropped=True), is_withheld=True)
        waiting = iter(chats)
        while numbers := list(islice(waiting, _BATCH)):
            yield from batch(staged, numbers)

    settings = {"processor": "a stand-in for Qwen2.5-VL", "column": column}
    return Reader(read, settings=settings, stand_in=True)


FORMATS = (
    DataFormat(
        surface="server-qwen",
        containers=("jsonl", "json"),
        columns=("messages",),
        record=record,
        row=stored_row,
        connect=reader,
        options=("prompt_column",),
    ),
)
