"""An agent's rows, for the audit: through the server to the training batch."""

import copy
import io
import os
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import islice
from typing import Any

from PIL import Image

from pixelproof import DataFormat, Flaw, Reader, Returned, RowInput, StoredRow, chat
from pixelproof.api.data_format import STAND_IN, JobOptions, Place, Staged, TracedRow, value_at
from pixelproof.api.job import answer_of
from pixelproof.api.scenario import MARK, Size
from pixelproof.api.tensors import Turn
from pixelproof.audit.readers.chats import items_in, messages_flaw, only_mentions, parts_in, text_in
from pixelproof.audit.readers.token_counts import TokenCounter
from pixelproof.frameworks.agentlightning.batches import batch_reader
from pixelproof.frameworks.agentlightning.own_server import Episode, episode_recorder, model_request
from pixelproof.frameworks.qwen_vl_utils import QWEN_LIKE_LOADER
from pixelproof.processors.chat import IMAGE_PAD, encode_prompt

_COLUMNS = ("messages", "question")
_URLS = ("data:", "file:", "http")
_BATCH = 4
_PART = 'Write it as a content part: {"type": "image_url", "image_url": {"url": "file:///a.png"}}.'
_MARK = Flaw("the text has an <image> mark, and the row has no image_url part", _PART)
_OTHER_PART = Flaw("an image is not an image_url part", _PART)
_BARE = Flaw("an image is a bare path, not a URL", _PART, only_explains=True)


def record(row: RowInput) -> dict[str, Any]:
    return {"messages": chat(row, lambda i: {"type": "image_url", "image_url": {"url": i.value}})}


def _column(record: Any, options: JobOptions) -> str:
    return options.prompt_column or next(filter(record.__contains__, _COLUMNS), _COLUMNS[0])


def _is_question(record: Any, column: str) -> bool:
    """Whether the row has the layout of the example `multimodal_qa`: a text, and image URLs."""
    return column != "messages" and isinstance(record.get(column), str)


def _images_beside(record: Any, options: JobOptions) -> list[Place]:
    column = options.image_column or "image"
    is_single = not isinstance(record.get(column), list | None)
    return [(column,)] if is_single else items_in(record, column)


def messages_of(record: Any, options: JobOptions) -> Any:
    """Return the chat that an agent sends for the row, or None if it can make none."""
    column = _column(record, options)
    if not _is_question(record, column):
        return None if messages_flaw(record, column, "") else record[column]
    urls = (value_at(record, place) for place in _images_beside(record, options))
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"role": "user", "content": [*parts, {"type": "text", "text": record[column]}]}]


def stored_row(record: Any, options: JobOptions) -> StoredRow:
    column = _column(record, options)
    if _is_question(record, column):
        images = _images_beside(record, options)
        if all(str(value_at(record, place)).startswith(_URLS) for place in images):
            return StoredRow(images, record[column])
        return StoredRow(unchecked="an image is no URL, so only your agent knows how to open it")
    if flaw := messages_flaw(record, column, "an agent"):
        return StoredRow(flaw=flaw)
    parts, text = list(parts_in(record, column)), text_in(record, column)
    types = {str(part.get("type")) for _, part in parts}
    if any("video" in part_type or "audio" in part_type for part_type in types):
        files = [place for place, _ in parts]
        return StoredRow(unchecked="the row has video or audio", other_files=files)
    images = [(*place, "image_url") for place, part in parts if part.get("type") == "image_url"]
    entries = (value_at(record, place) for place in images)
    urls = [entry["url"] if isinstance(entry, dict) else entry for entry in entries]
    flaws = (
        _OTHER_PART if types & {"image", "input_image"} else None,
        None if images or only_mentions(text) else _MARK,
        None if all(url.startswith(_URLS) for url in urls) else _BARE,
    )
    return StoredRow(images, text, flaw=next(filter(None, flaws), None))


def _prompt_ids(messages: Any, sizes: list[Size]) -> list[int]:
    """Tokenize as an inference server would, with the stand-in."""
    text = text_in({"messages": messages}, "messages").replace(MARK, "")
    turns = [Turn("user", MARK * len(sizes) + text.encode(errors="replace").decode())]
    return encode_prompt(turns, map(QWEN_LIKE_LOADER.count_tokens, sizes))


def _counter(folder: str) -> Callable[[Any, list[Size]], int]:
    """Make the function that counts a chat's tokens with the user's own processor."""
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(os.path.expanduser(folder))  # noqa: PTH111 - or a name
    counter = TokenCounter(processor, {})

    def count(messages: Any, sizes: list[Size]) -> int:
        own = copy.deepcopy(messages)  # the processor rewrites their image_url parts
        text = processor.apply_chat_template(own, add_generation_prompt=True, tokenize=False)
        ids = processor.tokenizer(text, add_special_tokens=False)["input_ids"]
        images = [Image.new("RGB", size) for size in sizes]
        return len(ids) + (counter.media(text, ids, images, []).tokens if images else 0)

    return count


def reader(options: JobOptions) -> Reader:
    record_episodes, read_batch = episode_recorder(), batch_reader(QWEN_LIKE_LOADER)
    folder = "" if options.processor == STAND_IN else options.processor
    limit, count = options.max_prompt_length, _counter(folder) if folder else None

    def batch(chats: dict[int, Any], sizes: dict[int, list[Size]]) -> Iterator[TracedRow]:
        ids = {number: _prompt_ids(messages, sizes[number]) for number, messages in chats.items()}
        tokens = {
            n: count(messages, sizes[n]) if count else len(ids[n]) for n, messages in chats.items()
        }
        # The adapter gets the stand-in's ids, so its limit is as far below them as the job's is.
        long = {n: len(ids[n]) - tokens[n] + limit for n in chats if limit and tokens[n] > limit}
        for numbers in filter(None, ([n for n in chats if n not in long], *([n] for n in long))):
            episodes = [Episode([model_request(chats[n], ids[n], answer_of(n))]) for n in numbers]
            own_limit = max(1, long[numbers[0]]) if numbers[0] in long else None
            with redirect_stdout(io.StringIO()) as said:
                rows = read_batch(record_episodes(episodes), own_limit)
            for at, row in enumerate(rows):
                lines, n = said.getvalue().splitlines(), row.id or 0
                own = "\n".join(line for line in lines if f"marking row {at} " in line)
                in_images = ids[n].count(IMAGE_PAD)
                yield TracedRow(row, tokens[n], n in long, output=own, image_tokens=in_images)

    def read(staged: Staged) -> Iterator[TracedRow]:
        chats = {}
        for number, record in staged.records.items():
            if isinstance(record, dict) and (messages := messages_of(record, options)):
                chats[number] = messages
            else:
                yield TracedRow(Returned(number, dropped=True), is_withheld=True)
        # Past Qwen's aspect ratio, any count will do.
        sizes = {
            number: [size if max(size) <= 200 * min(size) else (1, 1) for size in own]
            for number, own in staged.sizes.items()
        }
        waiting = iter(chats.items())
        while some := dict(islice(waiting, _BATCH)):
            yield from batch(some, sizes)

    settings = {
        "processor": folder or "a stand-in for Qwen2.5-VL",
        "data.max_prompt_length": str(limit or "none given"),
    }
    return Reader(read, settings=settings, limit=limit, stand_in=not folder)


FORMATS = (
    DataFormat(
        surface="server-qwen",
        containers=("jsonl", "json"),
        columns=_COLUMNS,
        record=record,
        row=stored_row,
        connect=reader,
        options=("prompt_column", "image_column", "processor", "max_prompt_length"),
    ),
)
