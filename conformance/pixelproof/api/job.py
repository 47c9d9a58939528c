"""What a surface is given."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from pixelproof.api.observation import Returned
from pixelproof.api.scenario import MARK, Training
from pixelproof.api.tensors import Turn
from pixelproof.api.trainer import Trainer


class Ref(NamedTuple):
    """One image, as the framework's user would pass it."""

    kind: str  # the family of its form
    value: Any  # a path or URL, bytes, or a PIL image
    size: tuple[int, int]
    options: dict[str, int]
    name: str = ""  # of a file, where one is stored beside the bytes


class ClipRef(NamedTuple):
    """One clip, as the framework's user would pass it."""

    kind: str  # the family of its form
    value: Any  # the path or URL of a file, or a list with the value of each frame
    size: tuple[int, int]
    frames: int
    options: dict[str, float]  # with the keys of Qwen's content parts


class RowInput(NamedTuple):
    """One row to give to the framework."""

    id: int
    text: str
    images: list[Ref]
    blank: str  # how a text-only row says that it has no images: empty, none or absent
    conversation: int  # rows with the same number are turns of one conversation
    messages: tuple[Turn, ...] = ()  # the same text and images, as a chat
    ending: str = "answered"  # what the inference server makes of it
    saves: tuple[tuple[str, bytes], ...] = ()  # files that the agent writes just before this turn
    clips: tuple[ClipRef, ...] = ()
    media: tuple[str, ...] = ("images",)  # what its data file has a column for: images, videos
    validation: bool = False  # a trainer finds it in the last data file
    later_samples: tuple[list[Ref], ...] = ()  # its images again, with other replies of tools
    columns: tuple[str, ...] = ()  # the further ones of its data file
    among_tools: bool = False  # a tool replies to some row of the job

    @property
    def answer(self) -> str:
        return answer_of(self.id)

    @property
    def reward(self) -> float:
        """A whole number that is exact even in bfloat16."""
        return 1.0 + self.conversation % 200


class Job(NamedTuple):
    """One call of a surface."""

    rows: list[RowInput]
    shards: list[list[RowInput]]  # the same rows, in the parts that are stored or batched apart
    steps: list[tuple[str, Any]]  # batch operations, with their arguments
    folder: str  # the working directory
    files: dict[str, list[RowInput]]
    decoy_files: dict[str, list[RowInput]]
    encoding: str
    newline: str
    legacy_locale: bool
    watch_inputs: bool
    served: dict[str, bytes]  # by URL path
    limit: int | None = None  # of a row's tokens
    inline: bool = False  # whether images go into the messages, as content parts
    training: Training = Training(samples=1)  # of a trainer, with no 0 left for "all"
    trainer: Trainer | None = None  # as the job's overrides make it
    seconds: float | None = None  # that a trainer may take; without it, one that idles has hung


class Call(Protocol):
    """What a surface's `connect` returns: it gives a job to the framework, and reports the rows."""

    def __call__(self, job: Job, /) -> Iterable[Returned]: ...


def answer_of(row: int) -> str:
    """Return a row's answer: its id, at a width that keeps rows equally long."""
    return f"{row:03d}"


def column(row: RowInput, key: str, values: list[Any]) -> dict[str, Any]:
    """Return `{key: values}`, or a text-only row's own way of saying that there are none."""
    if values or row.blank == "empty":
        return {key: values}
    return {key: None} if row.blank == "none" else {}


def further_columns(row: RowInput) -> dict[str, Any]:
    """Fill each further column with what its name suggests."""

    def value(name: str) -> Any:
        if name.endswith("_ids"):
            return [row.id, 7, 7]
        return 500 + row.id if name in ("id", "index") else f"The {name} of a row."

    return {name: value(name) for name in row.columns}


def chat(
    row: RowInput, part: Callable[[Ref], dict[str, Any]] | None = None
) -> list[dict[str, Any]]:
    """Return a row's messages, with `<image>` marks, or as content parts with `part(image)`."""
    if part is None:
        return [{"role": turn.role, "content": turn.content} for turn in row.messages]
    images = iter(row.images)
    return [
        {
            "role": turn.role,
            "content": [
                part(next(images)) if piece == MARK else {"type": "text", "text": piece}
                for piece in re.split(f"({MARK})", turn.content)
                if piece
            ],
        }
        for turn in row.messages
    ]
