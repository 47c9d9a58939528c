"""The surfaces of UniRL's built-in scorers: what each one's model gets of what was drawn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pixelproof import CLIP, Limit, Surface
from pixelproof.api.resize import Fit, Resize, Square
from pixelproof.api.video import EvenSpread, FixedCount, FrameChoice, Options, Sampling
from pixelproof.frameworks.unirl.model_surfaces import CLIPS, InWorker, request_surface
from pixelproof.frameworks.unirl.receivers import EXACT, SCORED, SOURCE, THUMBNAIL
from pixelproof.processors.qwen import SMALL_QWEN3_VL

if TYPE_CHECKING:
    from pixelproof.frameworks.unirl import scorers
else:
    scorers = InWorker("scorers")

_ONE_SIZE = Limit("mixed-sizes|mixed-clip-sizes", "an engine draws at one size")


@dataclass(frozen=True)
class _Picked(Sampling):
    places: Callable[[int], list[float]]  # among so many frames

    def sample(self, count: int, rate: float, options: Options) -> FrameChoice | None:
        return FrameChoice(tuple(self.places(count)), rate)


def _eight_rounded_down(count: int) -> list[float]:
    return [at * (count - 1) // 7 for at in range(8)]


def _five_pairs(count: int) -> list[float]:
    middles = (int((at + 0.5) * count / 5) for at in range(5))
    return [place for middle in middles for place in (max(middle - 1, 0), middle)]


def _as_qwen_samples(count: int) -> list[float]:
    """VideoAlign writes each clip at 24 frames a second."""
    choice = EvenSpread(rate=2, least=4, most=768, multiple=2).sample(count, 24, {})
    return list(choice.places) if choice else [0]


def _scorer(module: str, kind: str, resize: Resize, *limits: Limit) -> Surface:
    """`kind` is its class in `unirl.reward.local.MODULE`."""
    name, api = f"scorer-{module.replace('_', '-')}", f"RewardService.score_and_attach with {kind}"
    surface = request_surface(name, api, partial(scorers.call_of, module, kind), {SCORED: resize})
    limits = *surface.limits, _ONE_SIZE, *limits
    return replace(surface, uses=(f"unirl.reward.local.{module}",), limits=limits, samples=1)


def _of_clips(surface: Surface, frames: Sampling, *, lossy: bool = False) -> Surface:
    return replace(surface, video=replace(CLIPS, files=frames, stretches=False, lossy=lossy))


_FIRST, _MIDDLE = _Picked(lambda _: [0]), _Picked(lambda count: [count // 2])
_BILINEAR = Square(224, "bilinear", crop=True)
_DELTA = _scorer("video_clip_delta", "VideoCLIPDeltaScorer", CLIP.resize)
_VIDEO_ALIGN = _scorer(
    "videoalign",
    "VideoAlignRewardScorer",
    Fit(lambda _: THUMBNAIL),
    Limit("one-frame", "Qwen samples two frames or more of a file"),
    Limit("narrow", "its lossy codec would blur so few pixels beyond recognition"),
)
SCORER_SURFACES = (
    _scorer("clip", "ClipRewardScorer", _BILINEAR),
    _scorer("pickscore", "PickScoreRewardScorer", CLIP.resize),
    _scorer("hpsv2", "HPSv2RewardScorer", EXACT),
    _scorer("hpsv3", "HPSv3RewardScorer", EXACT),
    _scorer("hpsv3pp", "HPSv3PPRewardScorer", EXACT),
    _scorer("image_reward", "ImageRewardScorer", EXACT),
    _scorer("ocr", "OCRRewardScorer", EXACT),
    _scorer("geneval2", "GenEval2RewardScorer", SMALL_QWEN3_VL.resize),
    _scorer("per_domain", "PerDomainRewardScorer", EXACT),
    _of_clips(_scorer("video", "VideoRewardScorer", EXACT), _Picked(_eight_rounded_down)),
    _of_clips(_scorer("video_pickscore", "VideoPickScoreScorer", CLIP.resize), _FIRST),
    _of_clips(_scorer("t2av_composite", "T2AVCompositeScorer", CLIP.resize), _MIDDLE),
    _of_clips(replace(_DELTA, receivers={SCORED: CLIP.resize, SOURCE: CLIP.resize}), FixedCount(3)),
    _of_clips(
        _scorer(
            "imagebind",
            "ImageBindRewardScorer",
            _BILINEAR,
            Limit("photo", "it shrinks without smoothing, as no filter of Pillow does"),
        ),
        _Picked(_five_pairs),
    ),
    _of_clips(
        replace(_VIDEO_ALIGN, needs=("qwen-vl-utils",), only_beside=("decord",)),
        _Picked(_as_qwen_samples),
        lossy=True,
    ),
)
