"""The form, company and repeat laws: two trials of one image give the same pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pixelproof.api.kinds import Kind
from pixelproof.api.observation import Pixels
from pixelproof.checks.pixels import size_of
from pixelproof.checks.truth import Policy, TrueImage
from pixelproof.checks.violation import Violation, describe_image


@dataclass(frozen=True)
class PassedImage:
    """An image that came back as one of its accepted readings."""

    image: TrueImage
    pixels: Pixels
    policy: Policy


PassedImages = dict[tuple[int, int], PassedImage]  # by row and position


def disagreements(kind: Kind, first: PassedImages, second: PassedImages) -> Iterator[Violation]:
    """Find the images that are acceptable in each of two trials, yet differ between them."""
    for key in sorted(first.keys() & second.keys()):
        one, two = first[key], second[key]
        if one.image.origin != two.image.origin or _agree(one, two):
            continue
        changes = _changes(one.policy, two.policy)
        actual = "; ".join(f"{topic} {was}, then {now}" for topic, was, now in changes)
        yield Violation(
            kind=kind,
            cause=" and ".join(f"{topic} policy" for topic, _, _ in changes) or "other levels",
            expected="the same pixels both times",
            actual=actual or "other pixels the second time",
            traits=(one.image.traits | two.image.traits,),
            row=key[0],
            reference=f"{describe_image(one.image)}, then {describe_image(two.image)}",
            pictures=(one.pixels, two.pixels),
            signature=_signature(one.policy, two.policy),
            other_signatures=tuple(_signature(a, b) for a in _fitting(one) for b in _fitting(two)),
        )


def _changes(first: Policy, second: Policy) -> list[tuple[str, str, str]]:
    """List each topic on which two policies differ, with the choice of each."""
    pairs = zip(first, second, strict=True)
    return [(topic, was, now) for (topic, was), (_, now) in pairs if was != now]


def _signature(first: Policy, second: Policy) -> str:
    return " or ".join(sorted(choice for _, *both in _changes(first, second) for choice in both))


def _fitting(passed: PassedImage) -> list[Policy]:
    """List the policies that give these pixels. Black ink is the same on black as without alpha."""
    readings = passed.image.readings
    return [
        reading
        for reading in readings
        if np.array_equal(readings[reading], readings[passed.policy])
    ]


def _agree(one: PassedImage, two: PassedImage) -> bool:
    """Whether the two are equal, or may differ because different rules resized them."""
    if np.array_equal(one.pixels, two.pixels):
        return True
    size, resizes = size_of(one.image.readings[one.policy]), {one.image.resize, two.image.resize}
    return len(resizes) > 1 and any(resize and not resize.leaves(size) for resize in resizes)
