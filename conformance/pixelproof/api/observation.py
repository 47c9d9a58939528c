"""What came back from the worker, as plain data."""

from dataclasses import dataclass
from typing import Any, Literal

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


@dataclass(frozen=True)
class ObservedRow:
    """One row that came back. Without an id it is matched by position."""

    id: int | None
    images: tuple[Pixels, ...] = ()
    text: str | None = None
    dropped: bool = False
    failure: Failure | None = None
    mutation: str = ""
    tensors: Tensors | None = None
    request: Request | None = None
    reward: float | None = None
    clips: tuple[ReturnedClip, ...] = ()
    visit: Visit | None = None
    receiver: str = ""


@dataclass(frozen=True)
class Observation:
    """All that one call gave."""

    rows: tuple[ObservedRow, ...] = ()
    failure: Failure | None = None  # of the whole call
    mutation: str = ""
    output: str = ""
    seconds: float = 0.0  # inside the framework's own calls
    usual_output: str = ""  # what the surface printed for its control, where all went well
