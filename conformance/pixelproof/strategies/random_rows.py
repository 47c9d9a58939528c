"""Rows and batch operations."""

from collections.abc import Callable, Collection, Sequence
from typing import get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from pixelproof.api.errors import check_choice
from pixelproof.api.scenario import (
    CLIP_MARK,
    MARK,
    PLAIN,
    Blank,
    Clip,
    Ending,
    Message,
    Operation,
    OperationName,
    Row,
    Size,
)
from pixelproof.strategies.aspects import Aspect, check_aspects, check_forms
from pixelproof.strategies.choices import Choose, strategy_of
from pixelproof.strategies.conversations import choose_messages, choose_tool_replies
from pixelproof.strategies.random_images import PICTURE_ASPECTS, choose_picture

TEXTS = (
    "Describe it.",
    "描述这张图片。",
    "Qu'y a-t-il à côté ?",
    'Say "50%" 🙂',
    "One\ntwo\u2028three",
)
# Further columns that datasets often have. No framework has a use for the first ones.
IDLE_COLUMNS = ("id", "index", "answer", "response", "input", "prompt_ids", "uid")
COLUMNS = (*IDLE_COLUMNS, "output", "trajectory", "responses", "agent_name")
# Those that are drawn unless others are named. A program may have a branch for just these.
USUAL_OPERATIONS = tuple(
    name for name in get_args(OperationName) if name not in ("mask", "union-arrays", "union-images")
)
ROW_ASPECTS: tuple[Aspect, ...] = (*PICTURE_ASPECTS, "many-images", "text-only", "texts", "turns")


def _choose_count(choose: Choose, vary: Collection[Aspect]) -> int:
    """Choose how many images a row has. Tools add up to six to that."""
    counts = [1, 1]
    if "many-images" in vary:
        counts += [2, 3]
        if choose(range(12)) == 11:
            return choose(range(4, 11 if "tools" in vary else 17))
    if "text-only" in vary:
        counts.append(0)
    return choose(counts)


def _choose_row(
    choose: Choose,
    number: int,
    forms: tuple[str, ...],
    vary: Collection[Aspect],
    sizes: Sequence[Size],
    counts: Sequence[int],
    clips: tuple[Clip, ...] | None,
) -> Row:
    count = choose(counts) if counts else _choose_count(choose, vary)
    text = choose(TEXTS) if "texts" in vary else TEXTS[0]
    if not ("turns" in vary and choose((False, True, True))):  # turns often share their text
        text = f"{text} {number}"
    marks = [MARK] * count
    for _ in clips or ():
        marks.insert(choose(range(len(marks) + 1)), CLIP_MARK)
    any_role = "any-role" in vary
    messages = choose_messages(choose, marks, text, any_role=any_role) if "messages" in vary else ()
    images = [choose_picture(choose, forms, vary, sizes) for _ in range(count)]
    if "tools" in vary and choose((True, True, False)):
        replies = choose_tool_replies(choose)
        messages = (*(messages or [Message("user", "".join(marks) + text)]), *replies)
        of_tools = [
            aspect for aspect in vary if aspect in ("sizes", "looks", "contents", "sharing")
        ]
        for _ in range(sum(reply.content.count(MARK) for reply in replies)):
            images.append(choose_picture(choose, ("pil",), of_tools, sizes))
    is_agent = "agents" in vary
    follows = (is_agent or "turns" in vary) and choose((False, True))
    history = is_agent and follows and choose((True, True, False))
    if is_agent and follows and images and not history and choose((False, True)):
        images[0] = replace(images[0], overwrites=True)
    return Row(
        images=tuple(images),
        text=TEXTS[0] if messages else text,
        blank="empty" if count and clips != () else choose(get_args(Blank)),
        follows=follows,
        messages=messages,
        history=history,
        ending=choose(("answered", "answered", *get_args(Ending))) if is_agent else "answered",
        clips=clips or (),
    )


def choose_rows(
    choose: Choose,
    count: int,
    forms: tuple[str, ...],
    vary: Collection[Aspect],
    sizes: Sequence[Size],
    counts: Sequence[int] = (),
    choose_clips: Callable[[], tuple[Clip, ...] | None] = lambda: None,
) -> tuple[Row, ...]:
    """Choose rows. Each has one of `counts` images, if any are given.

    `choose_clips` gives a row's clips, or None if the scenario has no column for clips.
    """
    return tuple(
        _choose_row(choose, number, forms, vary, sizes, counts, choose_clips())
        for number in range(count)
    )


def rows(
    *,
    count: int = 8,
    forms: Sequence[str] = (PLAIN,),
    vary: Collection[Aspect] = ROW_ASPECTS,
    size: Size = (56, 56),
) -> st.SearchStrategy[tuple[Row, ...]]:
    """Draw `count` rows. `vary` takes the aspects of images and of rows."""
    check_forms(forms)
    check_aspects(vary)
    return strategy_of(lambda choose: choose_rows(choose, count, tuple(forms), vary, [size]))


def choose_operations(choose: Choose, names: Sequence[str]) -> tuple[Operation, ...]:
    def operation() -> Operation:
        return Operation(choose(names), tuple(choose(range(100)) for _ in range(choose(range(7)))))

    return tuple(operation() for _ in range(choose(range(1, 5))))


def batch_operations(
    *, names: Sequence[str] = USUAL_OPERATIONS
) -> st.SearchStrategy[tuple[Operation, ...]]:
    """Draw one to four operations, to be applied in turn."""
    for name in names:
        check_choice("an operation", name, get_args(OperationName))
    return strategy_of(lambda choose: choose_operations(choose, tuple(names)))
