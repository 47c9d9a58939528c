"""The laws as pure functions: truth and an Observation in, breaches out."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from pixelproof.core.compare import (
    diagnose,
    match,
    nearest,
    size_of,
    spell_size,
)
from pixelproof.core.observation import DECOY_ROWS, Failure, Observation, Seen
from pixelproof.core.traits import Traits
from pixelproof.core.truth import Pixels, Policy, TrueImage, TrueRow, Truth

LAWS = ("pixels", "rows", "form", "company", "repeat", "bad rows")
LAW_BY_KIND = {
    "crash": "rows",
    "hang": "rows",
    "refused": "rows",
    "row-dropped": "rows",
    "row-added": "rows",
    "text-changed": "rows",
    "pixels-missing": "rows",
    "image-added": "rows",
    "wrong-image": "pixels",
    "resized": "pixels",
    "pixels-changed": "pixels",
    "padded": "company",
    "row-moved": "company",
    "company-dependent": "company",
    "form-dependent": "form",
    "input-mutated": "repeat",
    "unrepeatable": "repeat",
}
_COMPLAINT = re.compile(r"\w(?:Error|Exception)\b|(?i:skip|drop|fail|invalid)")


@dataclass(frozen=True)
class Breach:
    """One broken law, before anyone asks whether it is known."""

    kind: str
    cause: str  # short and stable
    expected: str
    actual: str
    traits: tuple[Traits, ...]
    row: int | None = None
    reference: str = ""
    output: str = ""
    pictures: tuple[Pixels | None, Pixels | None] = (None, None)
    bad_row: bool = False

    @property
    def law(self) -> str:
        return "bad rows" if self.bad_row else LAW_BY_KIND[self.kind]

    @property
    def symptom(self) -> str:
        return f"{self.cause}; {self.actual}"


@dataclass(frozen=True)
class Passed:
    image: TrueImage
    pixels: Pixels
    policy: Policy


@dataclass
class Judgement:
    breaches: list[Breach] = field(default_factory=list)
    passed: dict[tuple[int, int], Passed] = field(default_factory=dict)  # by row and position
    order: list[int] = field(default_factory=list)
    rows: int = 0
    images: int = 0


def all_traits(truth: Truth) -> tuple[Traits, ...]:
    return tuple(traits for row in truth.rows.values() for traits in row.traits)


def describe(image: TrueImage) -> str:
    """The reference, and the file's own name where the reference does not show it."""
    shown = image.reference.endswith(image.name)
    return image.reference if shown else f"{image.name!r} as {image.reference}"


def crash(failure: Failure, truth: Truth, row: int | None = None, output: str = "") -> Breach:
    """The breach for an exception, a hang or a death: of one row, or of the whole call."""
    where = f" (in {failure.where})" if failure.where else ""
    place = re.sub(r":\d+", "", where)
    cause = failure.summary.partition(":")[0] + place
    kind = "hang" if failure.ending == "hung" else "crash"
    actual, output = failure.summary + where, failure.traceback or output
    if row is None and len(truth.rows) == 1:
        [row] = truth.rows
    if row is None:
        return Breach(kind, cause, "every row", actual, all_traits(truth), output=output)
    return replace(_about(truth.rows[row], row, kind, cause, actual), output=output)


def judge(truth: Truth, observation: Observation, *, excuse_bad_rows: bool = True) -> Judgement:
    """Judge a call that returned. A row with a bad file may be lost, unless an audit asks."""
    excused = {number for number, row in truth.rows.items() if row.bad and excuse_bad_rows}
    seen = [
        each if each.id is not None else replace(each, id=_at(truth.order, position))
        for position, each in enumerate(observation.rows)
    ]
    judgement = Judgement(order=[each.id for each in seen if each.id is not None])
    judgement.rows = len(truth.rows)
    if any(row >= DECOY_ROWS for row in judgement.order):
        actual = "the rows of a sibling data file, stored under a misread name"
        breach = Breach(
            "row-added", "decoy data file", "the file's rows", actual, all_traits(truth)
        )
        judgement.breaches.append(breach)
        return judgement
    judgement.breaches += _census(truth, judgement.order, excused, observation.output)
    if observation.mutation:
        judgement.breaches.append(_mutated(observation.mutation, all_traits(truth)))
    for each in seen:
        if each.id in truth.rows and not (each.id in excused and (each.failure or each.dropped)):
            judgement.breaches += _row(truth, each, observation.output, judgement)
    return judgement


def judge_calls(truth: Truth, observations: list[Observation]) -> Judgement:
    """One call, or the same call made twice: each has to be right, and the two alike."""
    first, *repeats = (judge(truth, observation) for observation in observations)
    for again in repeats:
        first.breaches += again.breaches
        first.breaches += disagreements("unrepeatable", first.passed, again.passed)
        if first.order != again.order:
            orders = f"rows {first.order} again", f"rows {again.order}"
            first.breaches.append(Breach("unrepeatable", "order", *orders, all_traits(truth)))
        first.rows += again.rows
        first.images += again.images
    return first


def _at(order: list[int], position: int) -> int:
    return order[position] if position < len(order) else -1


def _mutated(mutation: str, traits: tuple[Traits, ...], row: int | None = None) -> Breach:
    return Breach("input-mutated", "input changed", "the input as it was", mutation, traits, row)


def _about(row: TrueRow, number: int, kind: str, cause: str, actual: str) -> Breach:
    count = len(row.images)
    expected = f"the row with its {count} image{'s' * (count != 1)}"
    if row.bad:
        expected = "an exception or a dropped row, since an image is missing or corrupt"
    first = next(iter(row.images[0].readings.values()), None) if row.images else None
    reference = ", ".join(map(describe, row.images))
    return Breach(
        kind, cause, expected, actual, row.traits, number, reference,
        pictures=(first, None), bad_row=row.bad,
    )  # fmt: skip


def _census(truth: Truth, order: list[int], excused: set[int], output: str) -> Iterator[Breach]:
    """Each row as often as it is due, and in the order that the operations give."""
    due, came = Counter(truth.order), Counter(order)
    for number in due - came:
        if number not in excused:
            what = f"the row {came[number]} of {due[number]} times" if came[number] else "no row"
            yield _dropped(truth, number, what, output)
    for number in came - due:
        actual = f"the row {came[number]} times, not {due[number]}"
        if number in truth.rows:
            yield _about(truth.rows[number], number, "row-added", "duplicate", actual)
        else:
            expected, actual = f"{len(truth.order)} rows", "a row that was never put in"
            yield Breach("row-added", "unknown row", expected, actual, all_traits(truth))
    if truth.ordered and due == came and order != truth.order:
        yield Breach(
            "row-moved", "order", f"rows {truth.order}", f"rows {order}", all_traits(truth)
        )


def _dropped(truth: Truth, number: int, what: str, output: str) -> Breach:
    said = complaints(truth, number, output)
    error = re.search(r"\w+(?:Error|Exception)\b|Errno \d+", "\n".join(reversed(said)))
    cause = error[0] if error else "with a warning" if said else "silently"
    actual = f"{what}; the framework said: {' | '.join(said)}" if said else f"{what}, silently"
    return _about(truth.rows[number], number, "row-dropped", cause, actual)


@lru_cache(maxsize=2)
def _complaints_in(output: str) -> list[str]:
    """Each once, without the source lines of a traceback, which are indented."""
    lines = re.sub(" at 0x[0-9A-Fa-f]+", "", output).splitlines()
    return [line for line in dict.fromkeys(lines) if line[:1] != " " and _COMPLAINT.search(line)]


def complaints(truth: Truth, number: int, output: str) -> list[str]:
    """The framework's warnings that name this row's files, or else those that name no row's."""
    lines = _complaints_in(output)
    own = [image.marker for image in truth.rows[number].images if image.marker]
    if naming := [line for line in lines if any(marker in line for marker in own)]:
        return naming[-3:]
    markers = [image.marker for row in truth.rows.values() for image in row.images if image.marker]
    return [line for line in lines if not any(marker in line for marker in markers)][-8:]


def _row(truth: Truth, seen: Seen, output: str, judgement: Judgement) -> Iterator[Breach]:
    assert seen.id is not None
    row = truth.rows[seen.id]
    if seen.mutation:
        yield _mutated(seen.mutation, row.traits, seen.id)
    if seen.failure or seen.dropped:
        flagged = "the row flagged for dropping"
        yield (
            crash(seen.failure, truth, seen.id)
            if seen.failure
            else _dropped(truth, seen.id, flagged, output)
        )
        return
    if seen.text is not None and seen.text != row.text:
        breach = _about(row, seen.id, "text-changed", "other text", f"the text {seen.text!r}")
        yield replace(breach, expected=f"the text {row.text!r}")
    if len(seen.images) != len(row.images):
        kind = "pixels-missing" if len(seen.images) < len(row.images) else "image-added"
        actual = f"the row, kept for training, with {len(seen.images)} images"
        yield _about(row, seen.id, kind, "image count" if seen.images else "no image", actual)
        return
    for position, (image, pixels) in enumerate(zip(row.images, seen.images, strict=True)):
        judgement.images += 1
        policy = match(image.readings, pixels, image.grid)
        if policy is None:
            yield _mismatch(truth, seen.id, image, pixels)
        else:
            judgement.passed[seen.id, position] = Passed(image, pixels, policy)


def _mismatch(truth: Truth, number: int, image: TrueImage, pixels: Pixels) -> Breach:
    others = (
        (f"image {position} of row {other}", each)
        for other, row in truth.rows.items()
        for position, each in enumerate(row.images)
    )
    found = diagnose(image, pixels, others)
    wanted, expected = None, "an exception or a dropped row"
    if image.readings:
        only = len(image.readings) == 1 or not pixels.size
        wanted = next(iter(image.readings.values())) if only else nearest(image.readings, pixels)
        resized = image.grid and not image.grid.leaves(size_of(wanted))
        how = "resized to the patch grid" if resized else "bit for bit"
        expected = f"the {spell_size(wanted)} picture, {how}"
    return Breach(
        found.kind, found.cause, expected, found.detail, (image.traits,), number, describe(image),
        pictures=(wanted, pixels if pixels.size else None), bad_row=not image.readings,
    )  # fmt: skip


def disagreements(
    kind: str, first: dict[tuple[int, int], Passed], second: dict[tuple[int, int], Passed]
) -> Iterator[Breach]:
    """Images that are acceptable in each of two trials, yet differ between them."""
    for key in sorted(first.keys() & second.keys()):
        one, two = first[key], second[key]
        if _agree(one, two):
            continue
        changes = [
            (a[0], a[1], b[1]) for a, b in zip(one.policy, two.policy, strict=True) if a != b
        ]
        cause = " and ".join(f"{topic} policy" for topic, _, _ in changes) or "other levels"
        actual = "; ".join(f"{topic} {was}, then {now}" for topic, was, now in changes)
        yield Breach(
            kind, cause, "the same pixels both times", actual or "other pixels the second time",
            (one.image.traits | two.image.traits,), key[0],
            f"{describe(one.image)}, then {describe(two.image)}", pictures=(one.pixels, two.pixels),
        )  # fmt: skip


def _agree(one: Passed, two: Passed) -> bool:
    """Bit for bit, unless the two were resized by different rules, or only one of them."""
    if np.array_equal(one.pixels, two.pixels):
        return True
    size, grids = size_of(one.image.readings[one.policy]), {one.image.grid, two.image.grid}
    return len(grids) > 1 and any(grid and not grid.leaves(size) for grid in grids)
