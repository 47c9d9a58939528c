"""What a model is given for one row, beside the pictures themselves."""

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


class Tokens(NamedTuple):
    """A row's token sequence, without padding."""

    turns: tuple[Turn, ...]
    length: int
    spans: tuple[range, ...]  # each run of image placeholders
    framed: bool  # whether each span lies between its start and end tokens
    limited: range  # the tokens that a length limit counts
    positions: Any = None  # an array of position ids, with the tokens along its last axis
    types: Any = None  # an array of token types: 1 for an image


class Tensors(NamedTuple):
    features: tuple[Features, ...]
    stray_patches: int = 0  # those that no grid accounts for; negative if some are missing
    tokens: Tokens | None = None


class Request(NamedTuple):
    """What the inference server was last sent, on the way to a row's answer."""

    turns: tuple[Turn, ...]
    images: tuple[Any, ...]
