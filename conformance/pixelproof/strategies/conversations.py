"""Conversations as people write them."""

from collections import Counter

from pixelproof.model.scenario import MARK, Message
from pixelproof.strategies.choices import Choose

_SYSTEM_PROMPTS = ("You are a helpful assistant.", "Answer in one word.\nBe exact.")
_BETWEEN = ("", "", " ", "\n", " and ", "Then: ")
_REPLIES = ("", "Done.", "Zoomed in on 区域 2.")


def choose_messages(choose: Choose, images: int, text: str) -> tuple[Message, ...]:
    """Share the images among up to three user turns, with text before, between and after them."""
    messages = [Message("system", choose(_SYSTEM_PROMPTS))] if choose((False, True)) else []
    turns = choose((1, 1, 2, 3))
    owners = Counter(choose(range(turns)) for _ in range(images))
    for turn in range(turns - 1):
        messages.append(Message("user", _choose_content(choose, owners[turn], f"Step {turn}.")))
        messages.append(Message("assistant", "I see."))
    return (*messages, Message("user", _choose_content(choose, owners[turns - 1], text)))


def _choose_content(choose: Choose, images: int, text: str) -> str:
    pieces = [MARK + choose(_BETWEEN) for _ in range(images)]
    pieces.insert(choose(range(images + 1)), text)
    return "".join(pieces)


def choose_tool_replies(choose: Choose) -> tuple[Message, ...]:
    """Choose one to three replies, each with no, one or several images."""

    def reply() -> Message:
        images = choose((1, 1, 0, 2))
        return Message("tool", MARK * images + choose(_REPLIES if images else _REPLIES[1:]))

    return tuple(reply() for _ in range(choose((1, 1, 2, 3))))
