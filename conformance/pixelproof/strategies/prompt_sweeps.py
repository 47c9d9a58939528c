"""The sweeps of a row's prompt: the shape of its conversation, and limits on its length."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import get_args

from msgspec.structs import replace

from pixelproof.api.forms import FEATURE_FAMILIES
from pixelproof.api.resize import Grid
from pixelproof.api.scenario import (
    CLIP_MARK,
    MARK,
    PLAIN,
    Clip,
    Ending,
    LimitTrial,
    Message,
    Picture,
    Role,
    Row,
    Scenario,
)
from pixelproof.api.surface import Surface
from pixelproof.strategies.random_images import (
    SIZE_CLASSES,
    on_grid_sizes,
    sizes_near_grid,
)
from pixelproof.strategies.sweep_parts import one_each, plain_forms, plainest_but, two_clips

_SYSTEM: tuple[Role, str] = ("system", "Be brief.")
_ANSWER: tuple[Role, str] = ("assistant", "I see.")


def _chat(*messages: tuple[Role, str], form: str = PLAIN, clips: Sequence[Clip] = ()) -> Row:
    """Make a row of these messages, with an image of another size or a clip for each mark."""
    text = "".join(content for _, content in messages)
    return Row(
        tuple(
            Picture(form=form, size=size) for size in SIZE_CLASSES["on-grid"][: text.count(MARK)]
        ),
        messages=tuple(Message(*message) for message in messages),
        clips=tuple(clips[: text.count(CLIP_MARK)]),
    )


def _written_chats(form: str = PLAIN) -> tuple[Row, ...]:
    return (
        _chat(_SYSTEM, ("user", "<image>After."), form=form),
        _chat(("user", "Before.<image>"), form=form),
        _chat(("user", "Is <image> like <image>, or 像 <image>?"), form=form),
        _chat(("user", "<image><image>"), form=form),
        _chat(("user", "<image>First."), _ANSWER, ("user", "And now?"), form=form),
        _chat(_SYSTEM, ("user", "Hello."), _ANSWER, ("user", "<image>Second."), form=form),
        _chat(("user", "<image>One."), _ANSWER, ("user", "Two.<image>"), form=form),
        _chat(_SYSTEM, ("user", "No image."), _ANSWER, ("user", "Still none.")),
    )


def _tool_chats(form: str = PLAIN) -> list[Row]:
    replies = (["<image>"], ["Nothing."], ["<image>A.", "<image>B."], ["<image><image>Both."])
    return [
        _chat(("user", question), *(("tool", reply) for reply in of_tools), form=form)
        for question in ("<image>Look.", "Find it.")
        for of_tools in (*replies, ["<image>A.", "Nothing.", "<image>C."])
    ]


def conversations(surface: Surface) -> Iterator[Scenario]:
    """Each place for an image in a chat; content parts; tools' replies; an agent's turns."""
    if "messages" in surface.chat:
        yield Scenario(_written_chats())
    if "any-role" in surface.chat:
        yield Scenario((_chat(("system", "<image>Like this."), ("user", "<image>Is it?")),))
        yield Scenario((_chat(("user", "Draw."), ("assistant", "<image>"), ("user", "Why?")),))
    for container in surface.containers if "inline" in surface.chat else ():
        rows = _written_chats(plainest_but(surface, {"bytes", *FEATURE_FAMILIES}))
        yield Scenario(rows, container=container, inline=True)  # type: ignore[arg-type]
    for form in plain_forms(surface) if "tools" in surface.chat else ():
        yield Scenario(tuple(_tool_chats(form)))
    for ending in get_args(Ending) if "agents" in surface.chat else ():
        for history in (True, False):
            turns = [
                Row((Picture(size=size),), f"Step {at}.", follows=at > 0, history=history)
                for at, size in enumerate(SIZE_CLASSES["on-grid"][:3])
            ]
            yield Scenario((turns[0], replace(turns[1], ending=ending), turns[2], Row()))
    if "agents" in surface.chat and "uri" in surface.forms:
        shots = Picture("shot.png", form="uri"), Picture("shot.png", form="uri", overwrites=True)
        yield Scenario((Row(shots[:1], "Step 0."), Row(shots[1:], "Step 1.", follows=True)))
    if surface.video and surface.takes_images:
        form = plainest_but(surface, FEATURE_FAMILIES)
        chat = partial(_chat, form=form, clips=two_clips(surface.video)[::-1])
        rows = (
            chat(_SYSTEM, ("user", "Before.<video>")),
            chat(("user", "Is <video> like <image>, or <video> like <image>?")),
            chat(("user", "<video>One."), _ANSWER, ("user", "<image><video>Two.")),
        )
        yield Scenario(rows)
        for way in ("path", "uri") if "tools" in surface.chat else ():
            asked = partial(chat, ("user", "<video>Look."), clips=[Clip(frames=4, form=way)])
            yield Scenario(
                tuple(asked(("tool", content)) for content in ("<image>Closer.", "Nothing."))
            )


def _rounded_to_one_length(surface: Surface) -> tuple[Row, ...]:
    """Make rows whose sides lie halfway between grid lines, where two roundings can disagree.

    Their texts even out their lengths, so that one limit is at the edge for all of them.
    """
    processor = surface.processor
    if processor is None or not isinstance(processor.resize, Grid):
        return (Row((Picture(size=(57, 85)),)),)
    step, (least, _) = processor.resize.step, on_grid_sizes(surface)[0]
    sizes = [(least + step * at + step // 2, least) for at in range(8)]
    tokens = list(map(processor.count_tokens, sizes))
    texts = ["." * (1 + max(tokens) - count) for count in tokens]
    return tuple(Row((Picture(size=size),), text) for size, text in zip(sizes, texts, strict=True))


def limits(surface: Surface) -> Iterator[Scenario]:
    """Each limit among shorter and longer rows, and those at the edge for rows off the grid."""
    sizes = sizes_near_grid(surface) or SIZE_CLASSES["on-grid"]
    longer = Row((Picture(), Picture(size=(84, 84))), "A longer question.")
    rows = Row((Picture(size=sizes[0]),)), Row((), "Short."), longer
    off_grid = _rounded_to_one_length(surface)
    if "tools" in surface.chat:
        shorter, _, middling, _, longer, *_ = _tool_chats()
        rows, off_grid = (middling, shorter, longer), (shorter,)
    for trial in get_args(LimitTrial):
        yield Scenario(rows, again=trial)
    # An image that is most of its prompt, so that a cut from either end parts it.
    yield Scenario((Row((Picture(size=(336, 336)),)),), again="limit-in-image")
    if "messages" in surface.chat:  # either cut takes one of two equal images away whole
        apart = Message("user", f"{MARK}{'Compare them. ' * 16}{MARK}")
        two = Row((Picture(), Picture()), messages=(apart,))
        yield Scenario((Row((Picture(),)), two), again="limit-at")
    for trial in ("limit-below", "limit-at"):
        yield Scenario(off_grid, again=trial)
    if surface.video:
        for trial in ("limit-below", "limit-in-image"):
            yield one_each((Clip(), Clip(frames=6)), again=trial)
        yield one_each((Clip(frames=5, rate=0.2), Clip(frames=7, rate=0.2)), again="limit-at")
