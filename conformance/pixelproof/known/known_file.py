"""Change a known-defect file, and keep its comments and its layout."""

import re
from typing import Any

import tomlkit
from tomlkit.items import AoT

from pixelproof.known.defects import KnownFile
from pixelproof.known.documents import as_plain_data

# tomlkit counts the comments above an entry as the end of the entry before it.
_LAST_COMMENTS = re.compile(r"(?m)(?:^[ \t]*(?:#.*)?\n)*\Z")


def edited(text: str, before: KnownFile, after: KnownFile) -> str:
    """Return `text`, which reads as `before`, with the entries and `fixed` ids of `after`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    for position in reversed(range(len(before.defects))):
        if before.defects[position] not in after.defects:
            text = _without_entry(text, position)
    if fixed := [defect_id for defect_id in after.fixed if defect_id not in before.fixed]:
        text = _with_fixed(text, fixed)
    if added := [as_plain_data(defect) for defect in after.defects if defect not in before.defects]:
        text = _with_entries(text, added)
    return text.replace("\n", newline)


def _without_entry(text: str, position: int) -> str:
    document: Any = tomlkit.parse(text)
    entries = document.item("defects")
    if isinstance(entries, AoT):
        entry = tomlkit.dumps({"defects": AoT([entries[position]], parsed=True)}).lstrip("\n")
        if entry in text:  # it is not, if another table stands among its parts
            return text.replace(entry, _LAST_COMMENTS.findall(entry)[0].lstrip("\n"), 1)
    del entries[position]
    return document.as_string()


def _with_fixed(text: str, ids: list[str]) -> str:
    document: Any = tomlkit.parse(text)
    if "fixed" in document:
        document.item("fixed").extend(ids)
    else:  # tomlkit would put it between the first entry and that entry's comment
        document.item("extends").trivia.trail += tomlkit.dumps({"fixed": ids})
    return document.as_string()


def _with_entries(text: str, entries: list[object]) -> str:
    document: Any = tomlkit.parse(text)
    if "defects" not in document or isinstance(document.item("defects"), AoT):
        return text.rstrip("\n") + "\n\n" + tomlkit.dumps({"defects": entries})
    document.item("defects").extend(entries)
    return document.as_string()
