"""UniRL's manifests, for the audit: prompts for RL, and answered ones for SFT."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pixelproof import (
    DataFormat,
    Flaw,
    Reader,
    Returned,
    ReturnedClip,
    StoredRow,
    attempt,
    framework,
)
from pixelproof.api.data_format import ROW, JobOptions, Place, Staged
from pixelproof.audit.readers.chats import (
    items_in,
    messages_flaw,
    only_mentions,
    parts_in,
    text_in,
    type_of,
)
from pixelproof.frameworks.unirl.data_calls import data_source_for, manifest_record, primitives_in

_BATCH = 8
_MEDIA = 'Write "media": [{"modality": "image", "role": "condition", "uri": "a.png"}].'
_NO_PROMPT = Flaw("the row has no prompt", 'Give it a text under "prompt" or "caption".')
_MARK = Flaw("the text has an <image> mark, and the row has no image that UniRL reads", _MEDIA)
_Media = dict[tuple[str, str], list[Place]]  # by modality and role


def _media_of(record: Any) -> tuple[_Media, Flaw | None]:
    column = "media_refs" if "media_refs" in record else "media"
    if not isinstance(record.get(column), list | None):
        return {}, Flaw(f"{column} is {type_of(record[column])}, not a list", _MEDIA)
    found: _Media = {}
    for place, item in zip(items_in(record, column), record.get(column) or (), strict=True):
        if not isinstance(item, dict):
            return found, Flaw(f"{column} contains {type_of(item)}; UniRL needs a dict", _MEDIA)
        if item.keys() != {"modality", "role", "uri"} or not all(item.values()):
            return found, Flaw(f"{column} needs exactly modality, role and uri", _MEDIA)
        sort = str(item["modality"]).strip().lower(), str(item["role"]).strip().lower()
        found.setdefault(sort, []).append(place)
    return found, None


def prompt_row(record: Any, options: JobOptions) -> StoredRow:
    record = {"prompt": record} if isinstance(record, str) else record
    media, flaw = _media_of(record)
    every = [place for places in media.values() for place in places]
    if media.keys() & {("audio", "prompt"), ("video", "prompt")}:
        reason = "the row's prompt has audio or video, which a model opens"
        return StoredRow(unchecked=reason, other_files=every)
    text = record.get("prompt", record.get("caption"))
    if not (text and isinstance(text, str)):
        text, flaw = "", flaw or _NO_PROMPT
    condition, videos = media.get(("image", "condition"), []), media.get(("video", "condition"), [])
    images = condition + media.get(("image", "prompt"), [])
    if others := media.keys() - {
        ("image", "condition"),
        ("image", "prompt"),
        ("video", "condition"),
    }:
        reason = "RL takes no {} with the role {}".format(*min(others))
        flaw = flaw or Flaw(reason, _MEDIA, only_explains=True)
    kinds = ["image"] if condition else []
    return StoredRow(
        images=images,
        text=text,
        id=record.get("prompt_id"),
        videos=videos,
        flaw=flaw or (_MARK if not (images or only_mentions(text)) else None),
        kind=" and ".join([*kinds, "video"] if videos else kinds) or "text",
        other_files=[place for place in every if place not in (*images, *videos)],
    )


def supervised_row(record: Any, options: JobOptions) -> StoredRow:
    media, flaw = _media_of(record)
    files = sorted(place for places in media.values() for place in places)
    text = str(record.get("prompt") or "")
    if "messages" in record and not (flaw := flaw or messages_flaw(record, "messages", "UniRL")):
        files += (at for at, part in parts_in(record, "messages") if part.get("type") == "image")
        text = text_in(record, "messages")
    if any(modality != "image" for modality, _ in media):
        reason = "the row has audio or video, which a model opens"
        return StoredRow(unchecked=reason, other_files=files)
    advice = 'Write it as a content part: {"type": "image", "image": "a.png"}.'
    mark = _MARK._replace(advice=advice) if not (files or only_mentions(text)) else None
    return StoredRow(files, text, record.get("sample_id"), flaw=flaw or mark)


def is_supervised(record: Any, options: JobOptions) -> bool:
    return "messages" in record or any(role == "target" for _, role in _media_of(record)[0])


def numbered(record: Any, number: int) -> Any:
    """Without a `metadata` of its own, a row's other keys become that."""
    record = {"prompt": record} if isinstance(record, str) else record
    if not isinstance(record, dict):
        return record
    if isinstance(record.get("metadata"), dict):
        return {**record, "metadata": {**record["metadata"], ROW: number}}
    return {**record, ROW: number}


def _collated(source: Any, items: list[Any]) -> list[Returned]:
    """Collate as the source's DataLoader does, which would shuffle and drop the tail."""
    with framework():
        found = primitives_in(source._collate_text(items))
        images = [[i.to_pil()] for i in found["image"].to_list()] if "image" in found else []
        videos = found["video"].to_list() if "video" in found else []
    rows = []
    for at, (item, text) in enumerate(zip(items, found["text"].texts, strict=False)):
        own = images[at] if at < len(images) else []
        own += _prompt_images(found["media"].rows[at]) if "media" in found else []
        clips = list(map(_clip, videos[at : at + 1]))
        rows.append(Returned(item["metadata"][ROW], own, text, clips=clips))
    return rows


def _prompt_images(references: list[Any]) -> list[Any]:
    from unirl.models.qwen3_omni.media import load_image_rgb

    with framework():
        return [load_image_rgb(reference.uri) for reference in references]


def _clip(video: Any) -> ReturnedClip:
    frames = (np.rint(frame.numpy() * 255).astype(np.uint8) for frame in video.frames)
    return ReturnedClip([frame.transpose(1, 2, 0) for frame in frames])


def _batches(items: list[Any]) -> Iterator[list[Any]]:
    """Keep apart what is tried for the dataset as a whole: kinds of row, and repeated ids."""
    groups: dict[object, list[Any]] = {}
    seen = Counter[str]()
    for at, item in enumerate(items):
        seen[item["prompt_id"]] += 1
        kind = frozenset((ref.modality, ref.role) for ref in item.get("media_refs", ()))
        alone = at if ("video", "condition") in kind else None  # clips are large
        groups.setdefault((kind, seen[item["prompt_id"]], alone), []).append(item)
    for group in groups.values():
        yield from (group[start : start + _BATCH] for start in range(0, len(group), _BATCH))


def _rows_of(source: Any, items: list[Any]) -> list[Returned]:
    try:
        return _collated(source, items)
    except Exception as error:
        together = [Returned(item["metadata"][ROW], error=error) for item in items]
    if len(items) == 1:
        return together
    alone = [_rows_of(source, [item]) for item in items]
    failed = [row for rows in alone for row in rows if row.error]
    valid = [
        item for item, rows in zip(items, alone, strict=True) if not any(r.error for r in rows)
    ]
    if not failed:
        return together
    return failed + (_rows_of(source, valid) if valid else [])


def prompt_reader(options: JobOptions) -> Reader:
    import torchvision  # noqa: F401 - or its import would count as the first row's time
    import unirl.data.data_source  # noqa: F401

    def open_items(file: str) -> tuple[Any, list[Any]]:
        with framework():
            source = data_source_for(file, 1)
            return source, [source.train_dataset[at] for at in range(len(source.train_dataset))]

    def read(staged: Staged) -> Iterator[Returned]:
        try:
            source, items = open_items(staged.files[0])
        except ValueError as error:
            if not str(error).startswith("No prompts found"):
                raise
            return iter(())  # it skipped these rows, which are only a part of the user's file
        return (row for batch in _batches(items) for row in _rows_of(source, batch))

    return Reader(
        read,
        load=lambda files: open_items(files[0]),
        batch=lambda staged: _collated(*open_items(staged.files[0])),
    )


def supervised_reader(options: JobOptions) -> Reader:
    from unirl.data.sft import SupervisedDataset, message_content_image_uris
    from unirl.train.sft.track_builder import _load_pil_images

    def images(record: Any) -> list[Any]:
        with framework():
            uris = [ref.uri for ref in record.get("media_refs", ())]
            for message in record.get("messages", ()):
                uris += message_content_image_uris(message)
            return _load_pil_images(uris, max_workers=2)

    def read(staged: Staged) -> Iterator[Returned]:
        with framework():
            dataset = SupervisedDataset(staged.files[0])
        records = (dataset[index] for index in range(len(dataset)))
        return (attempt(record["metadata"][ROW], partial(images, record)) for record in records)

    return Reader(read, load=lambda files: SupervisedDataset(files[0]))


_SHARED: dict[str, Any] = {
    "record": manifest_record,
    "numbered": numbered,
    "strips_references": True,
}
FORMATS = (
    DataFormat(
        surface="data-source",
        columns=("prompt", "caption"),
        row=prompt_row,
        fits=lambda record, options: not is_supervised(record, options),
        connect=prompt_reader,
        unique_ids=True,
        **_SHARED,
    ),
    DataFormat(
        surface="supervised-dataset",
        columns=("messages", "prompt", "caption"),
        row=supervised_row,
        fits=is_supervised,
        connect=supervised_reader,
        **_SHARED,
    ),
)
