"""A finding's smallest input, in plain words."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import fields

from pixelproof.api.forms import FORMS
from pixelproof.api.result import Finding
from pixelproof.api.scenario import PLAIN, PLAIN_SIZE, Clip, Picture, Row

_MOST_ROWS, _MOST_MEDIA = 4, 4  # the saved case has the rest
_FAMILIES = {
    "path": "a path",
    "relative": "a relative path",
    "uri": "a file URI",
    "data-url": "a data URL",
    "http": "an http URL",
    "bytes": "bytes",
    "pil": "a PIL image",
    "hf-bytes": "bytes in a Hugging Face Image column",
    "hf-path": "a path in a Hugging Face Image column",
}
# How to say that a field is not at its default. Others are shown as in a case file.
_WORDS = {
    "folder": "in the folder {!r}",
    "mode": "in mode {}",
    "format": "saved as {}",
    "orientation": "with EXIF orientation {}",
    "damage": "whose file is {}",
    "decoys": "beside a file with a similar name ({})",
    "content": "showing {}",
    "same": "with the same pixels as others numbered {}",
    "other_drive": "on another drive",
    "text": "the text {!r}",
    "follows": "a later turn of the row before",
    "history": "which sends the earlier turns again",
    "container": "stored as {}",
    "data_name": "in a data file named {!r}",
    "data_folder": "in the data folder {!r}",
    "data_decoys": "beside a data file with a similar name ({})",
    "bom": "with a byte order mark",
    "crlf": "with CRLF line ends",
    "legacy_locale": "under a locale that is not UTF-8",
    "shards": "in {} shards",
    "inline": "with the images inside the messages",
    "validation": "in the validation file",
    "batch": "in batches of {}",
    "mini_batch": "in mini-batches of {}",
    "micro_batch": "in micro-batches of {}",
    "validation_batch": "in validation batches of {}",
    "samples": "each sampled {} times",
    "validation_samples": "each validation row sampled {} times",
    "ranks": "on {} ranks",
    "workers": "with {} workers",
    "epochs": "for {} epochs",
    "passes": "with {} passes over each batch",
    "packed": "without padding removal",
    "reference": "with a reference model",
    "equal_answers": "with equally long answers",
    "same_text": "with the same text",
    "temperature": "at temperature {}",
    "stops": "stopped and resumed after step {}",
    "overrides": "with {}",
    "columns": "in a file that also has the column {}",
}
_SECOND_RUNS = {
    "unchanged": "run twice",
    "reversed": "run again in reverse order",
    "halved": "run again with half of the rows",
    "rewritten": "run again with other images in the same files",
}


def input_lines(finding: Finding) -> list[str]:
    """Describe the input: a line for the whole, then one for each row. One row takes one line."""
    scenario = finding.scenario
    if scenario is None:
        return []
    count = len(scenario.rows)
    whole = [f"{count:,} rows" if count > 1 else "1 row"]
    whole += _changed(scenario, {"rows", "operations", "again", "training"})
    whole += _changed(scenario.training, set())
    whole += (
        f"then {operation.name}({', '.join(map(str, operation.numbers))})"
        for operation in scenario.operations
    )
    if finding.length_limit:
        whole.append(f"with a length limit of {finding.length_limit:,} tokens")
    elif scenario.again in FORMS:
        whole.append(f"run again as {_form(scenario.again)}")
    elif scenario.again in _SECOND_RUNS:
        whole.append(_SECOND_RUNS[scenario.again])
    if count == 1:
        return [f"{', '.join(whole)}: {_row(scenario.rows[0])}"]
    numbers = list(range(min(count, _MOST_ROWS)))
    if finding.row is not None and _MOST_ROWS <= finding.row < count:
        numbers[-1] = finding.row
    rows = [f"row {number}: {_row(scenario.rows[number])}" for number in numbers]
    rest = [f"and {count - len(rows):,} more"] if count > len(rows) else []
    return [f"{', '.join(whole)}:", *rows, *rest]


def _row(row: Row) -> str:
    media = [*map(_image, row.images), *map(_clip, row.clips)]
    parts = media[:_MOST_MEDIA] or ["text only"]
    if media[_MOST_MEDIA:]:
        parts.append(f"{len(media) - _MOST_MEDIA} more")
    parts += (f"{message.role} says {message.content!r}" for message in row.messages)
    return "; ".join([*parts, *_changed(row, {"images", "clips", "messages"})])


def _image(image: Picture) -> str:
    return _medium(image, "an image of {}x{}".format(*image.size), set())


def _clip(clip: Clip) -> str:
    size = "" if clip.size == PLAIN_SIZE else " of {}x{}".format(*clip.size)
    stored = "" if clip.storage == PLAIN else f", stored as {clip.storage}"
    frames = f"a {clip.frames}-frame clip{size} at {clip.rate:g} fps{stored}"
    return _medium(clip, frames, {"frames", "rate", "storage"})


def _medium(medium: Picture | Clip, what: str, described: set[str]) -> str:
    name = f" named {medium.name!r}" if medium.name else ""
    form = [] if medium.form == PLAIN else [f"passed as {_form(medium.form)}"]
    return ", ".join([what + name, *form, *_changed(medium, {"name", "size", "form", *described})])


def _form(name: str) -> str:
    family = FORMS[name].family
    return _FAMILIES.get(family, family) + ("" if name == family else f" ({name})")


def _changed(data: Struct, described: set[str]) -> Iterator[str]:
    """Describe each field that is not at its default, and not yet described."""
    for field in fields(data):
        value = getattr(data, field.name)
        if field.name not in described and value != field.default:
            shown = ", ".join(map(str, value)) if isinstance(value, tuple) else value
            yield _WORDS.get(field.name, f"{field.name} = {{}}").format(shown)
