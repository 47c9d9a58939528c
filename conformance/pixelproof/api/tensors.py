"""What a model is given for one row, beside the images themselves."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Turn(NamedTuple):
    """One message of a chat, with `<image>` in the place of each image."""

    role: str
    content: str


class Features(NamedTuple):
    """What a processor made of one image."""

    tokens: int  # how many placeholders it needs
    grid: tuple[int, int, int] | None = None  # frames, rows and columns of features
    copies: tuple[Any, ...] = ()  # its second frame if that differs, or its thumbnail


class ReturnedClip(NamedTuple):
    """One clip as the framework gave it back, with any timing data."""

    frames: Sequence[Any]  # PIL images or uint8 arrays, height first
    times: Sequence[float] | None = None  # of each frame, in seconds from the clip's start
    rate: float | None = None  # of these frames, per second
    # A processor's `read` fills in the rest. It joins some frames into each step.
    frames_per_step: int = 1
    stamps: Sequence[float] | None = None  # the time that the prompt states for each step
    positions: Sequence[int] | None = None  # the temporal position of each step, from the first
    ticks_per_second: int = 0  # of those positions


class Tokens(NamedTuple):
    """A row's token sequence, without padding."""

    turns: tuple[Turn, ...]
    length: int
    spans: tuple[range, ...]  # each run of image placeholders
    framed: bool  # whether each span lies between its start and end tokens
    limited: range  # the tokens that a length limit counts
    positions: Any = None  # an array of position ids, with the tokens along its last axis
    types: Any = None  # an array of token types: 1 for an image, 2 for a clip
    clip_spans: tuple[range, ...] = ()  # each run of video placeholders
    stamps: tuple[float, ...] = ()  # the time that stands before each of those; NaN if none does


class Tensors(NamedTuple):
    features: tuple[Features, ...]
    stray_patches: int = 0  # those that no grid accounts for; negative if some are missing
    tokens: Tokens | None = None
    clip_features: tuple[Features, ...] = ()  # one for each expected span: a clip, or its steps


class Needs(NamedTuple):
    """What a model cannot do without. Any of it that is absent is a finding."""

    token_types: bool = False  # for a row with an image
    position_rows: int = 0  # of position ids, if only one number will do
    clip_metadata: bool = False  # at the inference server


class Request(NamedTuple):
    """What the inference server was last sent, on the way to a row's answer."""

    turns: tuple[Turn, ...]
    images: tuple[Any, ...]
    clips: tuple[ReturnedClip, ...] = ()
    options: dict[str, Any] | None = None  # for the server's processor
    stray_placeholders: int = 0  # those for which it was sent no image or clip
