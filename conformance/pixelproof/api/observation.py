"""What a surface returns, and what the worker makes of one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from pixelproof.api.tensors import Request, ReturnedClip, Tensors
from pixelproof.api.trainer import Visit

Pixels = NDArray[Any]  # height first
DECOY_ROWS = 1_000_000_000  # added to the ids of the rows in a decoy data file


@dataclass(frozen=True)
class Raised:
    """An exception, without its wording."""

    types: tuple[str, ...]  # the name of its class, then those of the bases
    site: str  # the file and line that raised it, if known; comparable only within one run
    missing_module: str = ""  # whose failed import is behind it
    packages: frozenset[str] = frozenset()  # that it came out of, up to the framework


@dataclass(frozen=True)
class Failure:
    """An exception, or a worker that hung or died."""

    ending: Literal["raised", "hung", "died"]
    summary: str  # such as "KeyError: 'images'"
    where: str = ""  # the innermost frame of the framework itself
    traceback: str = ""
    raised: tuple[Raised, ...] = ()  # the exception, then its causes
    message: str = ""  # the exception's own
    wrong_name: bool = False  # it says that a module, an attribute or a parameter is not there
    at_start: bool = False  # it ended a job before any row had reached any stage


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
    tensors: Tensors | None = None  # a processor's `read` fills it in
    request: Request | None = None
    reward: float | None = None
    clips: Sequence[ReturnedClip] = ()
    visit: Visit | None = None  # a trainer reports a row each time that it is seen
    receiver: str = ""  # which of the surface's `receivers` was given these images
    scores: tuple[float, float] | None = None  # from a scorer: alone, and among its batch mates
    failure: Failure | None = None  # the worker puts `error` here, and makes arrays of the images


@dataclass(frozen=True)
class Observation:
    """All that one call gave."""

    rows: tuple[Returned, ...] = ()
    failure: Failure | None = None  # of the whole call
    mutation: str = ""
    output: str = ""
    seconds: float = 0.0  # inside the framework's own calls
    usual_output: str = ""  # what the surface printed for its control, where all went well
