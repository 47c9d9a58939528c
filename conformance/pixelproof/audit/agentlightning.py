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
from pixelproof.model.job import Returned, answer_of
from pixelproof.model.scenario import MARK
from pixelproof.model.tensors import Turn
from pixelproof.processors.chat import encode_prompt
from pixelproof.targets.agentlightning.batches import batch_reader
from pixelproof.targets.agentlightning.server import Episode, episode_recorder, model_request
from pixelproof.targets.qwen_vl_utils import QWEN_LIKE_LOADER

_BATCH = 4


def parse(record: Any, number: int, folder: Path, options: Options) -> Parsed:
    messages = record[options.prompt_column]
    urls = [part["image_url"] for part in parts_of(messages) if part.get("type") == "image_url"]
    sources = [Source(url["url"] if isinstance(url, dict) else url) for url in urls]
    bare = any(source.form == "path" for source in sources)
    return Parsed(messages, sources, problem="an image is a bare path, not a URL" if bare else "")


def connect(options: Options) -> Callable[[Work], Iterator[Returned]]:
    record, read = episode_recorder(), batch_reader(QWEN_LIKE_LOADER)

    def turn(number: int, row: Parsed) -> tuple[int, Episode]:
        """An inference server would have counted the placeholders; past Qwen's aspect, any do."""
        sizes = [
            each.size if max(each.size) <= 200 * min(each.size) else (1, 1) for each in row.sources
        ]
        turns = [Turn("user", MARK * len(sizes) + "Go on.")]
        ids = encode_prompt(turns, map(QWEN_LIKE_LOADER.count_tokens, sizes))
        return number, Episode([model_request(row.record, ids, answer_of(number))])

    def call(work: Work) -> Iterator[Returned]:
        turns = (turn(number, row) for number, row in work.rows.items() if row.record is not None)
        while batch := list(islice(turns, _BATCH)):
            said = io.StringIO()
            with redirect_stdout(said):
                rows = read(record([episode for _, episode in batch]))
            for position, row in enumerate(rows):
                own = [
                    line
                    for line in said.getvalue().splitlines()
                    if f"marking row {position} " in line
                ]
                work.output[batch[position][0]] = "\n".join(own)
                yield row._replace(tensors=None, reward=None)

    return call


ROUTE = Route(
    surface="server-qwen",
    suffixes=(".jsonl", ".json"),
    prompt_column="messages",
    required=lambda options: [(options.prompt_column,)],
    parse=parse,
    connect=connect,
    resize=ANY_SIZE,
)
