"""The limits law: a row is kept exactly when it fits, and no cut parts tokens from pixels."""

from collections.abc import Iterator, Sequence

from pixelproof.api.observation import Pixels, Returned
from pixelproof.checks.pixels import match
from pixelproof.checks.tokens import check_tensors
from pixelproof.checks.truth import TrueImage, TrueRow, Truth
from pixelproof.checks.violation import Violation


def check_overlong(truth: Truth, number: int, observed: Returned) -> Iterator[Violation]:
    """Check a row that is over the limit, and was kept."""
    tensors = observed.tensors
    if tensors is None or tensors.tokens is None or truth.limit is None:
        return
    length = len(tensors.tokens.limited)
    if length > truth.limit or not truth.cuts:
        expected = f"no row, or one of at most {truth.limit} tokens" if truth.cuts else "no row"
        actual = f"the row, with {length} tokens under a limit of {truth.limit}"
        yield Violation("overlong-kept", "over the limit", expected, actual)
    else:
        yield from check_tensors(tensors, truth.rows[number].turns, cut=True)


def images_after_cut(row: TrueRow, images: Sequence[Pixels]) -> Sequence[TrueImage]:
    """Return the images that a cut row should contain: its first ones, or else its last."""
    first, last = row.images[: len(images)], row.images[max(len(row.images) - len(images), 0) :]
    pairs = zip(first, images, strict=False)
    return (
        first if all(match(true.readings, pixels, true.resize) for true, pixels in pairs) else last
    )
