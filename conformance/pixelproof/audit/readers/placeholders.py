"""Whether a user's chat template writes a placeholder for each image and clip."""

from collections.abc import Callable
from typing import Any

from pixelproof.api.data_format import Flaw, TracedRow

Messages = list[dict[str, Any]]
_MEDIA = ("image", "video")


def unwritten_media(messages: Messages, render: Callable[[Messages], str]) -> Flaw | None:
    """Find a part without which the text stays the same. That needs no model's own tokens.

    Every template writes those of the user's messages, so only the others are tried.
    """
    for turn, message in enumerate(messages):
        content, role = message.get("content"), message.get("role")
        parts = content if isinstance(content, list) and role != "user" else []
        for at, part in enumerate(parts):
            if isinstance(part, dict) and part.get("type") in _MEDIA:
                others = [*parts[:at], {"type": "text", "text": ""}, *parts[at + 1 :]]
                without = [*messages[:turn], {**message, "content": others}, *messages[turn + 1 :]]
                if render(without) == render(messages):
                    reason = f"the chat template writes no placeholder in a {role} message"
                    return Flaw(reason, f"Move the {part['type']} into a user message.")
    return None


def with_flaw(row: TracedRow, unwritten: Flaw | None) -> TracedRow:
    said = "the model gets more images or clips than its prompt has places for"
    return row._replace(flaw=unwritten, output=row.output or said) if unwritten else row
