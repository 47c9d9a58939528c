"""What a surface is handed, and what it hands back."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol


class Ref(NamedTuple):
    """One image, as the framework's user would pass it."""

    kind: str  # the family of its form
    value: Any  # a path or URL, bytes, or a PIL image
    size: tuple[int, int]
    options: dict[str, int]


class RowInput(NamedTuple):
    """One row to give to the framework."""

    id: int
    text: str
    images: list[Ref]
    blank: str  # how a text-only row spells its images: empty, none or absent
    conversation: int  # rows with the same number are turns of one conversation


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


class Returned(NamedTuple):
    """One row as the framework gave it back: PIL images or uint8 arrays, height first.

    With `id=None` it is matched by its position, and with `text=None` its text is not checked.
    """

    id: int | None
    images: Sequence[Any] = ()
    text: str | None = None
    dropped: bool = False
    error: Exception | None = None
    mutation: str = ""


class Call(Protocol):
    """What a surface's `connect` returns: it gives a job to the framework, and reports the rows."""

    def __call__(self, job: Job, /) -> Iterable[Returned]: ...


def column(row: RowInput, key: str, values: list[Any]) -> dict[str, Any]:
    """Return `{key: values}`, or a text-only row's own way of saying that there are none."""
    if values or row.blank == "empty":
        return {key: values}
    return {key: None} if row.blank == "none" else {}
