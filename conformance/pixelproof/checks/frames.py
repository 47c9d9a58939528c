"""The pixels law for a clip: its own frames, in order, spread as declared, and each one intact."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelproof.api.observation import Pixels
from pixelproof.checks.diagnosis import RECOGNISABLE, mismatch, thumbnail_of
from pixelproof.checks.pixels import Match, distance, match, size_of
from pixelproof.checks.strips import strips
from pixelproof.checks.truth import TrueClip, TrueImage, Truth
from pixelproof.checks.violation import Violation, of_clip

LOSSY_TOLERANCE = 6.0  # levels on average: two decoders turn YUV into RGB a little differently
_LISTED = 16  # frame numbers in a message


class FoundFrame(NamedTuple):
    """What one frame that came back is."""

    number: int | None  # in its own clip; None if it is not from there
    match: Match | None = None  # None if it is damaged


def identify(clip: TrueClip, frames: Sequence[Pixels]) -> list[FoundFrame]:
    """Find each frame in the clip, also if it is in the wrong place."""
    due, looks = clip.sample.due, dict[int, list[Pixels]]()

    def find(pixels: Pixels, expected: tuple[int, ...]) -> FoundFrame:
        for number in expected:
            if found := _match(clip, clip.frames[number], pixels):
                return FoundFrame(number, found)
        if not pixels.size:
            return FoundFrame(None)
        if not looks:
            looks.update({number: _looks(image) for number, image in clip.frames.items()})
        look = thumbnail_of(pixels).astype(int)
        gaps = {
            n: min(np.abs(look - reading).mean() for reading in own) for n, own in looks.items()
        }
        closest = min(gaps, key=gaps.__getitem__)
        if found := _match(clip, clip.frames[closest], pixels):
            return FoundFrame(closest, found)
        return FoundFrame(next((n for n in (*expected, closest) if gaps[n] <= RECOGNISABLE), None))

    return [find(pixels, due[at] if at < len(due) else ()) for at, pixels in enumerate(frames)]


def _looks(frame: TrueImage) -> list[Pixels]:
    return list(map(thumbnail_of, frame.readings.values()))


def _match(clip: TrueClip, frame: TrueImage, pixels: Pixels) -> Match | None:
    found = match(frame.readings, pixels, frame.resize)
    if found or not (clip.lossy and pixels.size):
        return found
    (policy, truth), *_ = frame.readings.items()
    size, result = size_of(truth), size_of(pixels)
    is_right_size = frame.resize.permits(size, result) if frame.resize else size == result
    gap = distance(truth, pixels)
    return Match(policy, gap) if is_right_size and gap <= LOSSY_TOLERANCE else None


def are_expected_frames(clip: TrueClip, found: Sequence[FoundFrame]) -> bool:
    due = clip.sample.due
    pairs = zip(found, due, strict=False)
    return len(found) == len(due) and all(frame.number in numbers for frame, numbers in pairs)


def as_negative(
    row: int, clip: TrueClip, frames: Sequence[Pixels], found: Sequence[FoundFrame]
) -> Violation | None:
    """Recognise a clip that is right in all but its levels, which run from white to black."""
    if not frames or (all(frame.match for frame in found) and are_expected_frames(clip, found)):
        return None
    restored = identify(clip, [255 - frame for frame in frames])
    if not (all(frame.match for frame in restored) and are_expected_frames(clip, restored)):
        return None
    expected, actual = "the clip's own levels", "the negative of each frame"
    violation = of_clip(
        row, clip, "pixels-changed", cause="negative", expected=expected, actual=actual
    )
    return replace(violation, pictures=(expected_frames(clip)[0], frames[0]))


def check_frames(
    truth: Truth, row: int, clip: TrueClip, frames: Sequence[Pixels], found: Sequence[FoundFrame]
) -> Iterator[Violation]:
    """Check the choice of frames and their pixels apart, so that one fault hides no other."""
    due, found = clip.sample.due, list(found)
    damages: dict[tuple[str, str], Violation] = {}
    is_all_strange = all(frame.number is None for frame in found)
    for at, (pixels, identified) in enumerate(zip(frames, found, strict=True)):
        if identified.match:
            continue
        number = due[min(at, len(due) - 1)][0] if identified.number is None else identified.number
        damage = mismatch(truth, row, clip.frames[number], pixels)
        is_unexplained = damage.cause in ("other picture", "other size") and not is_all_strange
        if identified.number is None and (is_unexplained or damage.cause == "another image"):
            continue  # a frame from elsewhere, and not a damaged one of this clip
        found[at] = FoundFrame(number)
        damage = replace(damage, actual=f"{damage.actual}, as frame {at} of the clip")
        damages.setdefault((damage.kind, damage.cause), damage)
    yield from damages.values()
    # A decoy is another file altogether, so its number of frames says nothing more.
    is_decoy = is_all_strange and any(cause.startswith("decoy") for _, cause in damages)
    if not (is_decoy or are_expected_frames(clip, found)):
        yield _changed(row, clip, frames, [frame.number for frame in found])


def _changed(
    row: int, clip: TrueClip, frames: Sequence[Pixels], numbers: list[int | None]
) -> Violation:
    due = [numbers[0] for numbers in clip.sample.due]
    violation = of_clip(
        row,
        clip,
        "frames-changed",
        cause=_cause(due, numbers),
        expected=format_frames(due),
        actual=format_frames(numbers),
    )
    labels = [["?" if number is None else f"#{number}" for number in own] for own in (due, numbers)]
    return replace(violation, pictures=strips(expected_frames(clip), labels[0], frames, labels[1]))


def _cause(due: Sequence[int], numbers: Sequence[int | None]) -> str:
    if None in numbers:
        return "foreign frames"
    if len(numbers) != len(due):
        return "fewer frames" if len(numbers) < len(due) else "more frames"
    if Counter(numbers) == Counter(due):
        return "other order"
    return "repeated frames" if len(set(numbers)) < len(set(due)) else "other frames"


def format_frames(numbers: Sequence[int | None]) -> str:
    listed = [
        "one from elsewhere" if number is None else str(number) for number in numbers[:_LISTED]
    ]
    more = ", ..." if len(numbers) > _LISTED else ""
    counted = "1 frame" if len(numbers) == 1 else f"{len(numbers)} frames"
    return f"{counted} ({', '.join(listed)}{more})" if numbers else "no frame"


def expected_frames(clip: TrueClip) -> list[Pixels]:
    return [next(iter(clip.frames[numbers[0]].readings.values())) for numbers in clip.sample.due]


def from_bad_file(row: int, clip: TrueClip, frames: Sequence[Pixels]) -> Violation:
    """Describe a clip that came back although it is missing or corrupt."""
    violation = of_clip(
        row,
        clip,
        "frames-changed",
        cause="clip from a bad file",
        expected="an exception or a dropped row",
        actual=f"a clip of {len(frames)} frames, from a file that is missing or corrupt",
    )
    _, strip = strips([], [], frames, [""] * len(frames))
    return replace(violation, pictures=(None, strip), bad_row=True)
