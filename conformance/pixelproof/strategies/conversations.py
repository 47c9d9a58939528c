"""Conversations as people write them."""

from collections.abc import Sequence

from pixelproof.api.scenario import MARK, Message
from pixelproof.strategies.choices import Choose

_SYSTEM_PROMPTS = ("You are a helpful assistant.", "Answer in one word.\nBe exact.")
_BETWEEN = ("", "", " ", "\n", " and ", "Then: ")
_REPLIES = ("", "Done.", "Zoomed in on 区域 2.")


def choose_messages(
    choose: Choose, marks: Sequence[str], text: str, *, any_role: bool = False
) -> tuple[Message, ...]:
    """Share the marks of images and clips among up to three user turns, with text around them.

    With `any_role`, one image may go into the system prompt or into an earlier answer.
    """
    if any_role and MARK in marks and choose((False, True)):
        rest = list(marks)
        rest.remove(MARK)
        turns_after = [
            turn for turn in choose_messages(choose, rest, text) if turn.role != "system"
        ]
        in_answer = Message("user", "Draw."), Message("assistant", f"Here: {MARK}")
        return (*choose(((Message("system", f"{MARK}Like this."),), in_answer)), *turns_after)
    messages = [Message("system", choose(_SYSTEM_PROMPTS))] if choose((False, True)) else []
    turns: list[list[str]] = [[] for _ in range(choose((1, 1, 2, 3)))]
    for mark in marks:
        choose(turns).append(mark)
    for number, own in enumerate(turns[:-1]):
        messages.append(Message("user", _choose_content(choose, own, f"Step {number}.")))
        messages.append(Message("assistant", "I see."))
    return (*messages, Message("user", _choose_content(choose, turns[-1], text)))


def _choose_content(choose: Choose, marks: list[str], text: str) -> str:
    pieces = [mark + choose(_BETWEEN) for mark in marks]
    pieces.insert(choose(range(len(marks) + 1)), text)
    return "".join(pieces)


def choose_tool_replies(choose: Choose) -> tuple[Message, ...]:
    """Choose one to three replies, each with no, one or several images."""

    def reply() -> Message:
        images = choose((1, 1, 0, 2))
        return Message("tool", MARK * images + choose(_REPLIES if images else _REPLIES[1:]))

    return tuple(reply() for _ in range(choose((1, 1, 2, 3))))
