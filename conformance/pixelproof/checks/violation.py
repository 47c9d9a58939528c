"""A Violation: one broken law, before anyone asks whether it is known."""

from dataclasses import KW_ONLY, dataclass, replace

from pixelproof.api.kinds import LAW_BY_KIND, Kind, Law
from pixelproof.api.observation import Pixels, Raised
from pixelproof.api.traits import Traits
from pixelproof.checks.truth import TrueClip, TrueImage, Truth


@dataclass(frozen=True)
class Violation:
    """A check says what is wrong, in the first five fields. `in_row` and its like add where."""

    kind: Kind
    cause: str  # short and stable: findings are grouped by it
    expected: str
    actual: str
    signature: str = ""  # how it went wrong, in words that are the same for every input
    _: KW_ONLY
    traits: tuple[Traits, ...] = ()  # of each image or text-only row that is concerned
    row: int | None = None  # None for the whole call
    reference: str = ""
    output: str = ""
    pictures: tuple[Pixels | None, Pixels | None] = (None, None)  # expected and actual
    bad_row: bool = False
    length_limit: int | None = None  # in tokens, if it was found under one
    raised: tuple[Raised, ...] = ()
    logged: Raised | None = None  # an earlier exception, from which the job went on
    other_signatures: tuple[str, ...] = ()  # each signature that would give these very pixels
    at_start: bool = False  # it ended a job before any row had reached any stage
    left_over: bool = False  # the missing row is probably in a last short batch
    strips: bool = False  # whether `pictures` are strips of frames

    @property
    def law(self) -> Law:
        if self.bad_row:
            return "bad rows"
        return "limits" if self.length_limit else LAW_BY_KIND[self.kind]


def describe_image(image: TrueImage) -> str:
    """Give the reference, and the file's own name where the reference does not show it."""
    shown = image.reference.endswith(image.name)
    return image.reference if shown else f"{image.name!r} as {image.reference}"


def of_call(truth: Truth, kind: Kind, *, cause: str, expected: str, actual: str) -> Violation:
    """Make a violation that no single row explains."""
    traits = tuple(traits for row in truth.rows.values() for traits in row.traits)
    return Violation(kind=kind, cause=cause, expected=expected, actual=actual, traits=traits)


def of_row(
    truth: Truth, number: int, kind: Kind, *, cause: str, actual: str, expected: str = ""
) -> Violation:
    """Make a violation of one row. By default, what was expected is the row with its images."""
    row = truth.rows[number]
    whole = f"the row with its {len(row.images)} {'image' if len(row.images) == 1 else 'images'}"
    if row.clips:
        whole += f" and {len(row.clips)} {'clip' if len(row.clips) == 1 else 'clips'}"
    what = "a clip" if any(not clip.frames for clip in row.clips) else "an image"
    lost = f"an exception or a dropped row, since {what} is missing or corrupt"
    references = [*map(describe_image, row.images), *(clip.reference for clip in row.clips)]
    first_picture = next(iter(row.images[0].readings.values()), None) if row.images else None
    return Violation(
        kind=kind,
        cause=cause,
        expected=expected or (lost if row.bad else whole),
        actual=actual,
        traits=row.traits,
        row=number,
        reference=", ".join(references),
        pictures=(first_picture, None),
        bad_row=row.bad,
    )


def in_row(truth: Truth, number: int, found: Violation) -> Violation:
    """Add the row to a violation whose check saw only tensors."""
    whole = of_row(
        truth, number, found.kind, cause=found.cause, expected=found.expected, actual=found.actual
    )
    return replace(whole, signature=found.signature)


def of_clip(
    number: int, clip: TrueClip, kind: Kind, *, cause: str, expected: str, actual: str
) -> Violation:
    return Violation(
        kind=kind,
        cause=cause,
        expected=expected,
        actual=actual,
        traits=(clip.traits,),
        row=number,
        reference=clip.reference,
        strips=True,
    )
