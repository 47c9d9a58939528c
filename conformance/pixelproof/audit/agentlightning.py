"""Chat messages, through Agent Lightning's server to its training batch."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from typing import Any

from pixelproof.audit.evidence import ANY_SIZE, Source
from pixelproof.audit.options import Options
from pixelproof.audit.route import Parsed, Route, Work, parts_of
from pixelproof.model.job import Ref, Returned, RowInput
from pixelproof.targets.agentlightning import batch_reader, chat_recorder, prompt_ids

_BATCH = 4


def parse(record: Any, number: int, folder: Path, options: Options) -> Parsed:
    messages = record[options.prompt_column]
    urls = [part["image_url"] for part in parts_of(messages) if part.get("type") == "image_url"]
    sources = [Source(url["url"] if isinstance(url, dict) else url) for url in urls]
    bare = any(source.form == "path" for source in sources)
    return Parsed(messages, sources, problem="an image is a bare path, not a URL" if bare else "")


def connect(options: Options) -> Callable[[Work], Iterator[Returned]]:
    record, read = chat_recorder(), batch_reader("qwen")

    def turn(number: int, row: Parsed) -> tuple[int, Any, list[int]]:
        """An inference server would have counted the placeholders; past Qwen's aspect, any do."""
        sizes = [
            each.size if max(each.size) <= 200 * min(each.size) else (1, 1) for each in row.sources
        ]
        images = [Ref("", None, size, {}) for size in sizes]
        return number, row.record, prompt_ids(RowInput(number, "Go on.", images, "", 0), "qwen")

    def call(work: Work) -> Iterator[Returned]:
        turns = (turn(number, row) for number, row in work.rows.items() if row.record is not None)
        while batch := list(islice(turns, _BATCH)):
            said = io.StringIO()
            with redirect_stdout(said):
                rows = read(record([[each] for each in batch]))
            for position, row in enumerate(rows):
                own = [
                    line
                    for line in said.getvalue().splitlines()
                    if f"marking row {position} " in line
                ]
                work.output[batch[position][0]] = "\n".join(own)
                yield row._replace(text=None)

    return call


ROUTE = Route(
    surface="server-qwen",
    suffixes=(".jsonl", ".json"),
    prompt_column="messages",
    required=lambda options: [(options.prompt_column,)],
    parse=parse,
    connect=connect,
    grid=ANY_SIZE,
)
