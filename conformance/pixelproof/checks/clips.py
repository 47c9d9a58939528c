"""Judge the clips of one row: their frames, their timing, and what the server was sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pixelproof.api.observation import Returned
from pixelproof.api.tensors import ReturnedClip
from pixelproof.checks.agreement import PassedImage
from pixelproof.checks.diagnosis import mismatch
from pixelproof.checks.frames import (
    are_expected_frames,
    as_negative,
    check_frames,
    from_bad_file,
    identify,
)
from pixelproof.checks.pixels import match
from pixelproof.checks.strips import strips
from pixelproof.checks.timing import check_timing, has_timing
from pixelproof.checks.truth import TrueClip, Truth
from pixelproof.checks.violation import Violation, of_clip, of_row


@dataclass
class ClipJudgement:
    violations: list[Violation] = field(default_factory=list)
    passed: list[PassedImage | None] = field(default_factory=list)  # for each frame in turn
    clocks: int = 0  # the clips whose timing was checked


def judge_clips(
    truth: Truth, row: int, clips: Sequence[TrueClip], observed: Returned
) -> ClipJudgement:
    """Judge a kept row that has the expected number of clips."""
    judged = ClipJudgement()
    for clip, returned in zip(clips, observed.clips, strict=True):
        if not clip.frames:
            judged.violations.append(_kept_though_bad(truth, row, clip, returned))
            continue
        found = identify(clip, returned.frames)
        if negative := as_negative(row, clip, returned.frames, found):
            judged.violations.append(negative)
            continue
        judged.violations += check_frames(truth, row, clip, returned.frames, found)
        judged.passed += (
            PassedImage(clip.frames[number], pixels, fit.policy)
            if number is not None and fit
            else None
            for pixels, (number, fit) in zip(returned.frames, found, strict=True)
        )
        if are_expected_frames(clip, found) and has_timing(returned):
            judged.violations += check_timing(row, clip, returned)
            judged.clocks += 1
    if observed.request:
        judged.violations += _check_sent(truth, row, clips, observed.request.clips, observed.clips)
    return judged


def _kept_though_bad(truth: Truth, row: int, clip: TrueClip, returned: ReturnedClip) -> Violation:
    """Describe a missing or corrupt clip that came back. A decoy may have been read instead."""
    if clip.unreadable_frame and returned.frames:
        violation = mismatch(truth, row, clip.unreadable_frame, returned.frames[0])
        if violation.cause.startswith("decoy"):
            return violation
    return from_bad_file(row, clip, returned.frames)


def _check_sent(
    truth: Truth,
    row: int,
    clips: Sequence[TrueClip],
    sent: Sequence[ReturnedClip],
    trained: Sequence[ReturnedClip],
) -> Iterator[Violation]:
    """The rollout law: the server is sent the frames that training gets, with the clip's timing."""
    if len(sent) != len(trained):
        expected = f"the {len(trained)} clips that training gets"
        actual = f"{len(sent)} clips sent to the server"
        yield of_row(
            truth, row, "rollout-differs", cause="clip count", expected=expected, actual=actual
        )
        return
    for clip, one, two in zip(clips, sent, trained, strict=True):
        if not _are_same_frames(truth, one, two):
            violation = of_clip(
                row,
                clip,
                "rollout-differs",
                cause="other frames",
                expected=f"the {len(two.frames)} frames that training gets",
                actual=f"{len(one.frames)} frames that are not those, sent to the server",
            )
            blank = [[""] * len(clip.frames) for clip in (two, one)]
            yield replace(violation, pictures=strips(two.frames, blank[0], one.frames, blank[1]))
        elif clip.frames and len(one.frames) == len(clip.sample.due):
            for wrong in check_timing(row, clip, one):
                cause, actual = f"{wrong.cause} sent", f"{wrong.actual}, sent to the server"
                yield replace(wrong, cause=cause, actual=actual)


def _are_same_frames(truth: Truth, sent: ReturnedClip, trained: ReturnedClip) -> bool:
    return len(sent.frames) == len(trained.frames) and all(
        match({(): one}, two, None) or match({(): one}, two, truth.processor_resize)
        for one, two in zip(sent.frames, trained.frames, strict=True)
    )
