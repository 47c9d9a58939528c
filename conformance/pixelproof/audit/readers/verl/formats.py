"""VERL's data files, for the audit: prompts for RL, and whole conversations for SFT."""

import re
from functools import cache, partial
from typing import Any

from pixelproof import DataFormat, Flaw, StoredRow
from pixelproof.api.data_format import JobOptions, Place
from pixelproof.api.versions import installed_version, within
from pixelproof.audit.readers.chats import (
    items_in,
    list_flaw,
    marks_flaw,
    messages_flaw,
    only_mentions,
    parts_in,
    text_in,
)
from pixelproof.audit.readers.verl import launch
from pixelproof.audit.readers.verl.rl_rows import rl_reader
from pixelproof.audit.readers.verl.sft_rows import sft_reader
from pixelproof.frameworks.verl.rl_dataset import rl_record
from pixelproof.frameworks.verl.sft_dataset import sft_record

_USE_MARKS = 'Write <image> in a plain text, and list the images as [{"image": "a.png"}].'
_OPENAI = Flaw("an image is an image_url part, which VERL does not read", _USE_MARKS, True)
_MARK_IN_PART = Flaw("a mark is in a content part, where VERL leaves it as text", _USE_MARKS)
_STRING = Flaw("an image is a plain string, not a dict", 'Write it as {"image": "a.png"}.', True)
_PATH_KEY = Flaw("an image has the key path, not image", 'Write it as {"image": "a.png"}.', True)
_PLACEHOLDER = Flaw("the text contains the model's own placeholder token", _USE_MARKS, True)
_NO_ANSWER = Flaw("the conversation has no answer to train on", "Add an assistant's message.")


def stored_row(record: Any, options: JobOptions, *, is_sft: bool) -> StoredRow:
    column = options.prompt_column or ("messages" if is_sft else "prompt")
    image_column, video_column = options.image_column or "images", options.video_column or "videos"
    images, videos = items_in(record, image_column), items_in(record, video_column)
    flaw = (
        messages_flaw(record, column, "VERL")
        or list_flaw(record, image_column)
        or list_flaw(record, video_column, "videos")
    )
    if flaw:
        return StoredRow(images, videos=videos, flaw=flaw)
    parts = [part for _, part in parts_in(record, column)]
    if record.get("audios") or any(part.get("audio") for part in parts):
        files = [*images, *videos, *items_in(record, "audios")]
        return StoredRow(unchecked="the row has audio", other_files=files)
    plain = "".join(m["content"] for m in record[column] if isinstance(m.get("content"), str))
    in_parts = "\n".join(part.get("text") or "" for part in parts)
    flaws = (
        None if only_mentions(in_parts) and only_mentions(in_parts, "video") else _MARK_IN_PART,
        _marks_flaw(record, plain, image_column, "image"),
        _marks_flaw(record, plain, video_column, "video"),
        _NO_ANSWER if is_sft and all(m["role"] != "assistant" for m in record[column]) else None,
        _PLACEHOLDER if re.search(r"<\|(?:image|video)_pad\|>", plain) else None,
        _OPENAI if any(part.get("type") == "image_url" for part in parts) else None,
        *(_entry_flaw(entry, is_sft) for entry in record.get(image_column) or ()),
    )
    return StoredRow(
        images=_in_order(record, column, images, "image"),
        text=text_in(record, column),
        videos=_in_order(record, column, videos, "video"),
        flaw=next(filter(None, flaws), None),
    )


def _marks_flaw(record: Any, text: str, column: str, medium: str) -> Flaw | None:
    """In a row without such media, a mark may be a word of the text."""
    count = len(items_in(record, column))
    flaw = marks_flaw(text.count(f"<{medium}>"), count, medium)
    if not flaw or count:
        return flaw
    is_amid_words = not re.search(rf"(?m)(?:^|\S)<{medium}>|<{medium}>\s*$", text)
    is_a_word = only_mentions(text, medium) or (column not in record and is_amid_words)
    return flaw._replace(only_explains=is_a_word)


def _in_order(record: Any, column: str, listed: list[Place], medium: str) -> list[Place]:
    """Merge a column's media with those in content parts, as the messages order them."""
    places, waiting, parts = [], list(listed), list(parts_in(record, column))
    for turn, message in enumerate(record[column]):
        content = message.get("content")
        marks = content.count(f"<{medium}>") if isinstance(content, str) else 0
        places += waiting[:marks]
        del waiting[:marks]
        own = (part for part in parts if part[0][1] == turn)
        places += (place for place, part in own if part.get(medium) or part.get(f"{medium}_url"))
    return places + waiting


def _entry_flaw(entry: Any, is_sft: bool) -> Flaw | None:
    if isinstance(entry, str):
        return _STRING if is_sft or _needs_dicts() else None
    if isinstance(entry, dict) and entry.get("path"):
        return None if entry.get("bytes") or entry.get("image") else _PATH_KEY
    return None


@cache
def _needs_dicts() -> bool:
    return within(installed_version("verl") or "", "<0.9")


def is_for_sft(record: Any, options: JobOptions) -> bool:
    """Whether a row contains its own answer, and no reward model."""
    column = options.prompt_column or "messages"
    is_for_rl = column == "prompt" or "reward_model" in record
    return not is_for_rl and record[column][-1]["role"] == "assistant"


_SHARED: dict[str, Any] = {
    "options": (
        *("prompt_column", "image_column", "processor", "max_prompt_length"),
        *("overrides", "config"),
    ),
    "joins_files": True,
}
FORMATS: tuple[DataFormat, ...] = (
    DataFormat(
        surface="rlhf-filter",
        other_surfaces=("agent-loop-qwen3", "agent-loop", "rlhf-tokens"),
        containers=("parquet", "jsonl", "json"),
        columns=("prompt",),
        record=rl_record,
        row=partial(stored_row, is_sft=False),
        fits=lambda record, options: not (options.prompt_column and is_for_sft(record, options)),
        compose=partial(launch.compose, launch.RL),
        connect=rl_reader,
        **_SHARED,
    ),
    DataFormat(
        surface="sft",
        other_surfaces=("sft-collator", "sft-qwen3"),
        columns=("messages",),
        record=partial(sft_record, inline=False),
        row=partial(stored_row, is_sft=True),
        fits=is_for_sft,
        compose=partial(launch.compose, launch.SFT),
        connect=sft_reader,
        **_SHARED,
    ),
)
