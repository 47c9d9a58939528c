"""The timing of a clip: frame times, rates, time stamps and temporal positions follow its rate."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pixelproof.api.tensors import ReturnedClip
from pixelproof.checks.frames import expected_frames
from pixelproof.checks.strips import strips
from pixelproof.checks.truth import TrueClip
from pixelproof.checks.violation import Violation, of_clip

PRECISION = 2e-3  # relative: a container may round a rate such as 29.97
_STAMP_ROUNDING = 0.05  # a stamp has one decimal
_LISTED = 8


def check_timing(row: int, clip: TrueClip, returned: ReturnedClip) -> Iterator[Violation]:
    """Check all timing data that came with a clip, whose frames are the expected ones."""
    for check in (_check_times, _check_rate, _check_stamps, _check_positions):
        if violation := check(clip, returned):
            yield replace(violation, row=row)


def _wrong(
    clip: TrueClip,
    returned: ReturnedClip,
    cause: str,
    expected: str,
    actual: str,
    values: tuple[Sequence[float], Sequence[float]],
    signature: str = "",
) -> Violation:
    """`values` are the due and the found ones, for each frame or for each step of several."""
    due, found = (_labels(times, len(returned.frames)) for times in values)
    violation = of_clip(0, clip, "timing-wrong", cause=cause, expected=expected, actual=actual)
    pictures = strips(expected_frames(clip), due, returned.frames, found)
    return replace(violation, pictures=pictures, signature=signature)


def has_timing(returned: ReturnedClip) -> bool:
    readings = returned.times, returned.rate, returned.stamps, returned.positions
    return any(reading is not None for reading in readings)


def _expected_times(clip: TrueClip) -> tuple[list[float], list[float]]:
    """Return the earliest and the latest time of each frame. A repeat may take the next slot."""
    due, repeats = clip.sample.due, clip.sample.repeats
    later = [0] * (len(due) - repeats) + list(range(1, repeats + 1))
    fastest, slowest = (clip.rate * (1 + way * clip.rate_error) for way in (1, -1))
    earliest = [min(numbers) / fastest for numbers in due]
    latest = [(max(numbers) + slots) / slowest for numbers, slots in zip(due, later, strict=True)]
    return earliest, latest


def _are_within(
    values: Sequence[float], lows: Sequence[float], highs: Sequence[float], slack: float = 0.0
) -> bool:
    return len(values) == len(lows) and all(
        low * (1 - PRECISION) - slack <= value <= high * (1 + PRECISION) + slack
        for value, low, high in zip(values, lows, highs, strict=True)
    )


def _check_times(clip: TrueClip, returned: ReturnedClip) -> Violation | None:
    earliest, latest = _expected_times(clip)
    if returned.times is None or _are_within(returned.times, earliest, latest):
        return None
    expected, actual = (f"frames at {_format(values)} s" for values in (earliest, returned.times))
    return _wrong(clip, returned, "frame times", expected, actual, (earliest, returned.times))


def _check_rate(clip: TrueClip, returned: ReturnedClip) -> Violation | None:
    due, rate = clip.sample.rate, returned.rate
    if rate is None or math.isclose(rate, due, rel_tol=PRECISION + clip.rate_error):
        return None
    expected, actual = (f"a rate of {value:.4g} frames a second" for value in (due, rate))
    slots = range(len(returned.frames))
    times = [[at / speed if speed else math.inf for at in slots] for speed in (due, rate)]
    # A default in place of the clip's rate is the same number for every clip.
    return _wrong(
        clip, returned, "rate", expected, actual, (times[0], times[1]), signature=f"{rate:.4g}"
    )


def _check_stamps(clip: TrueClip, returned: ReturnedClip) -> Violation | None:
    """A stamp lies midway between the frames of its step."""
    if returned.stamps is None:
        return None
    step = returned.frames_per_step
    earliest, latest = (
        [float(np.mean(times[at : at + step])) for at in range(0, len(times), step)]
        for times in _expected_times(clip)
    )
    if _are_within(returned.stamps, earliest, latest, _STAMP_ROUNDING + 1e-6):
        return None
    expected, actual = (
        f"time stamps of {_format(values)} s" for values in (earliest, returned.stamps)
    )
    # Stamps that count the frames at one fixed rate start with the same value for every clip.
    signature = _format(returned.stamps[:1])
    return _wrong(
        clip, returned, "time stamps", expected, actual, (earliest, returned.stamps), signature
    )


def _check_positions(clip: TrueClip, returned: ReturnedClip) -> Violation | None:
    """A step's temporal position counts the ticks since the clip's start, rounded down."""
    found, ticks = returned.positions, returned.ticks_per_second
    if found is None:
        return None
    # A wrong rate is reported as such, and the positions then have to follow it.
    seconds = returned.frames_per_step / (returned.rate or clip.sample.rate)  # of one step
    exact = [at * seconds * ticks for at in range(len(found))]
    # A step such as 2/3 s is inexact as a float, so a whole number of ticks may fall just short.
    error = 0 if (seconds * 1024) % 1 == 0 else 1e-4
    lows, highs = ([int(tick * (1 + way * error)) for tick in exact] for way in (-1, 1))
    if all(low <= position <= high for position, low, high in zip(found, lows, highs, strict=True)):
        return None
    explanations = {
        "positions at one second a step": [at * ticks for at in range(len(found))],
        "positions at whole seconds a step": [
            at * int(seconds) * ticks for at in range(len(found))
        ],
    }
    cause = next(
        (name for name, positions in explanations.items() if positions == list(found)), "positions"
    )
    expected = f"temporal positions {_format(highs)}, at {seconds:.4g} s a step"
    actual, signature = (
        f"temporal positions {_format(found)}",
        "" if any(found) else "all at one time",
    )
    return _wrong(clip, returned, cause, expected, actual, (highs, found), signature)


def _format(values: Sequence[float]) -> str:
    listed = ", ".join(f"{value:.4g}" for value in values[:_LISTED])
    return f"[{listed}{', ...' if len(values) > _LISTED else ''}]"


def _labels(values: Sequence[float], frames: int) -> list[str]:
    """Label each frame with its value, or with that of its step."""
    return [f"{values[at * len(values) // frames]:.4g}" if values else "" for at in range(frames)]
