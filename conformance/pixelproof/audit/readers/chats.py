"""What the formats of chat records share: finding their parts, and the usual ways to go wrong."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pixelproof.api.data_format import Flaw, Place


def type_of(value: Any) -> str:
    """Name a value's type as a user of JSON would."""
    names = {str: "a string", list: "a list", dict: "a dict", bytes: "bytes", type(None): "missing"}
    return names.get(type(value), "a number")


def messages_flaw(record: Any, column: str, framework: str) -> Flaw | None:
    """Say what keeps a column from being a list of messages."""
    messages = record.get(column)
    needs = f"{framework} needs a list of {{role, content}}"
    advice = f'Write it as "{column}": [{{"role": "user", "content": "..."}}].'
    if not isinstance(messages, list):
        return Flaw(f"{column} is {type_of(messages)}; {needs}", advice)
    if not messages:
        return Flaw(f"{column} is empty; {needs}", advice)
    for message in messages:
        if not isinstance(message, dict):
            return Flaw(f"{column} contains {type_of(message)} as a message; {needs}", advice)
        if not isinstance(message.get("role"), str):
            return Flaw(f"a message of {column} has no role; {needs}", advice)
        if not (isinstance(message.get("content"), str | list) or message.get("tool_calls")):
            return Flaw(f"a message of {column} has no text as its content; {needs}", advice)
    return None


def list_flaw(record: Any, column: str, what: str = "images") -> Flaw | None:
    value = record.get(column)
    if isinstance(value, list | None):
        return None
    way = "Parse the JSON into a list" if _is_json_list(value) else "Put it in a list"
    return Flaw(f"the {what} are not a list", f"{column} is {type_of(value)}. {way}.")


def _is_json_list(value: Any) -> bool:
    try:
        return isinstance(value, str) and isinstance(json.loads(value), list)
    except ValueError:
        return False


def marks_flaw(marks: int, count: int, medium: str = "image") -> Flaw | None:
    if marks == count:
        return None
    return Flaw(
        f"the <{medium}> marks do not match the {medium}s",
        f"The row has {marks} <{medium}> in its text and {count} in its list of {medium}s. "
        f"Give each {medium} one mark.",
    )


def only_mentions(text: str, medium: str = "image") -> bool:
    """Whether each <image> of a text is spoken of, as in "the <image> tag", and marks no place."""
    mark = f"<{medium}>"
    if f"</{medium}>" in text:
        return True
    quoted = rf"([`'\"]){mark}\1|`[^`\n]*{mark}[^`\n]*`|(?s:```.*?```)"
    named = rf"{mark}[ -](?:tag|element|token|placeholder|mark|node)(?:er)?s?\b"
    introduced = rf"\b(?:an?|html5?|svg|xml|tag|element|token|placeholder) {mark}(?=[ ,]+\w|\?)"
    return mark not in re.sub(f"{quoted}|{named}|{introduced}", "", text, flags=re.I)


def items_in(record: Any, column: str) -> list[Place]:
    """Return the place of each item of a column, if it contains a list."""
    value = record.get(column)
    return [(column, at) for at in range(len(value))] if isinstance(value, list) else []


def parts_in(record: Any, column: str) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Yield the content parts of a column of messages, with their places."""
    for turn, message in enumerate(record[column]):
        content = message.get("content")
        for at, part in enumerate(content if isinstance(content, list) else ()):
            if isinstance(part, dict):
                yield (column, turn, "content", at), part


def text_in(record: Any, column: str) -> str:
    """Join all the text of a column of messages."""
    plain = (message.get("content") for message in record[column])
    parts = (part.get("text") for _, part in parts_in(record, column))
    return "".join(text for text in (*plain, *parts) if isinstance(text, str))
