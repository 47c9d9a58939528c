"""Find the frames of a user's clips ourselves, and compare them with those that came back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.api.data_format import Flaw
from pixelproof.api.observation import Pixels
from pixelproof.api.surface import Surface
from pixelproof.api.tensors import ReturnedClip
from pixelproof.api.video import INSTALL, FrameChoice
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.sources import AnySize, Source, traits_of, true_image
from pixelproof.checks.diagnosis import nearest
from pixelproof.checks.pixels import distance
from pixelproof.checks.truth import Readings, TrueClip, TrueImage, as_rgb
from pixelproof.frameworks import load_target
from pixelproof.staging.video_files import encoder_objection

NO_DECODER = Flaw(
    "no video decoder is installed, so even a valid clip cannot be read",
    f"Install one where training runs, as {INSTALL} does.",
)
_CORRUPT = Flaw("a video is corrupt, or no video at all", "Fetch it again, or remove the row.")
CUT_SHORT = Flaw(
    "a video is shorter than its header says", "Fetch it again.", defect="video-cut-short"
)
_STATE_THEIR_LENGTH = ("matroska", "mov", "avi")  # for other containers, FFmpeg only estimates it
# Frames are compared this small: loaders resize them twice, and decoders differ in the details.
_THUMBNAIL = (64, 64)


@cache
def _has_decoder(surface: Surface) -> bool:
    if encoder_objection("mp4"):  # no valid file can be made to try one on
        return any(map(find_spec, ("decord", "torchcodec")))
    return not (surface.video and surface.video.decoder and surface.video.decoder())


def lacks_decoder(config: WorkerConfig) -> bool:
    """Ask the decoder itself: a loader's last fallback gives one error for every bad file."""
    names = config.format.surface, *config.format.other_surfaces
    return not all(
        _has_decoder(s) for s in load_target(config.target).surfaces if s.name in names and s.video
    )


def clip_traits(video: Sequence[Source]) -> frozenset[str]:
    own = {"video", "over-2-frames", "video-file" if is_file(video) else "storage:frames"}
    return (traits_of(video[0]) - {"image"}) | own


def is_file(video: Sequence[Source]) -> bool:
    return "video" in video[0].traits


def is_array(source: Source) -> bool:
    return isinstance(source.content, Path) and source.content.suffix.lower() == ".npy"


def can_decode(source: Source) -> bool:
    is_tensor = isinstance(source.value, str) and source.value.endswith((".pt", ".pth", ".npz"))
    return is_array(source) or (bool(find_spec("av")) and not is_tensor)


@contextmanager
def _video_stream(source: Source) -> Iterator[Any]:
    import av

    # From an open file and with no protocols, a playlist cannot lead anywhere else.
    with source.open() as file, av.open(file, options={"protocol_whitelist": "none"}) as container:
        yield container.streams.video[0]


def inspect_video(source: Source) -> Source:
    """Read a video file's header, if we have a decoder."""
    if source.content is None or is_array(source) or not can_decode(source):
        return source
    try:
        with _video_stream(source) as stream:
            size = stream.codec_context.width, stream.codec_context.height
            flaw = source.flaw or (CUT_SHORT if _is_cut_short(stream) else None)
            return replace(source, size=size, flaw=flaw)
    except Exception:  # FFmpeg's errors are of many kinds
        return replace(source, content=None, flaw=source.flaw or _CORRUPT)


def _is_cut_short(stream: Any) -> bool:
    """Whether all streams end early. The sound may well go on after the last frame."""
    container = stream.container
    if not (container.duration and container.format.name.startswith(_STATE_THEIR_LENGTH)):
        return False
    stated = container.duration / 1e6
    packets = (
        packet for packet in container.demux() if packet.dts is not None or packet.pts is not None
    )
    ends = ((max(p.pts or 0, p.dts or 0) + (p.duration or 0)) * p.time_base for p in packets)
    return bool(stated - max(ends, default=0) > max(0.25, 2 / (stream.average_rate or 1)))


def _small(pixels: Pixels) -> Pixels:
    return np.asarray(as_rgb(pixels).resize(_THUMBNAIL, Image.Resampling.BICUBIC))


def shrunk(clip: ReturnedClip) -> ReturnedClip:
    """Keep thumbnails of the frames, and no timestamps."""
    return ReturnedClip([_small(frame) for frame in clip.frames])


def true_clip(video: Sequence[Source], returned: ReturnedClip, traits: frozenset[str]) -> TrueClip:
    """The job's options choose how many frames come. They have to be the clip's own, in order."""
    source, frames = video[0], shrunk(returned).frames
    if is_file(video):
        near = _spread(*_length(source), len(frames), returned.times)
        truth = dict(_decoded(source, {number for numbers in near for number in numbers}))
        places = [_closest(truth, *pair) for pair in zip(near, frames, strict=True)]
        sample = FrameChoice(tuple(places), 1)
    else:
        images = [true_image(source, AnySize(), traits) for source in video]
        truth = {at: _as_thumbnails(image) for at, image in enumerate(images) if image.readings}
        repeats = min(max(len(frames) - len(video), 0), len(video) % 2)  # to an even count
        sample = FrameChoice(tuple(range(len(video))), 1, repeats)
    is_whole = truth.keys() >= set(sample.places)
    return TrueClip(source.reference, truth if is_whole else {}, sample, 1, traits, lossy=True)


def _closest(truth: Mapping[int, TrueImage], numbers: Sequence[int], frame: Pixels) -> int:
    def gap(number: int) -> float:
        return distance(nearest(truth[number].readings, frame), frame)

    return min((number for number in numbers if number in truth), key=gap, default=numbers[0])


def _as_thumbnails(image: TrueImage) -> TrueImage:
    return replace(
        image, readings={key: _small(reading) for key, reading in image.readings.items()}
    )


def _spread(
    total: int, stored: int, rate: float, count: int, times: Sequence[float] | None
) -> list[tuple[int, ...]]:
    """Return the frames that may be at each position.

    Decoders count a frame more or less, and some count the frames that an edit list hides.
    """

    def near(exact: Sequence[float]) -> tuple[int, ...]:
        middles = (min(max(round(frame_number), 0), total - 1) for frame_number in exact)
        numbers = (n for at in middles for n in (at, at - 1, at + 1) if 0 <= n < total)
        return tuple(numbers) or (0,)

    if times is not None:
        return [near([time * rate]) for time in times]
    return list(map(near, np.linspace((0, 0), (total - 1, stored - 1), count).tolist()))


def _length(source: Source) -> tuple[int, int, float]:
    """Return how many frames are shown, how many are stored, and their rate."""
    if source.content is None:
        return 0, 0, 1
    if is_array(source):
        count = len(np.load(str(source.content), mmap_mode="r"))
        return count, count, 1
    with _video_stream(source) as stream:
        hidden = [packet.is_discard for packet in stream.container.demux(stream) if packet.size]
        return hidden.count(False), len(hidden), float(stream.average_rate or 1)


def _decoded(source: Source, wanted: Collection[int]) -> Iterator[tuple[int, TrueImage]]:
    def frame(*poses: Pixels) -> TrueImage:
        readings: Readings = {(("pose", str(at)),): _small(pose) for at, pose in enumerate(poses)}
        return TrueImage(source.reference, readings, frozenset(), AnySize())

    if source.content is None:
        return
    if is_array(source):
        array = np.load(str(source.content), mmap_mode="r")
        for number in wanted:
            levels = array[number].transpose(1, 2, 0)
            levels = levels if levels.dtype == np.uint8 else np.rint(levels.clip(0, 1) * 255)
            yield number, frame(np.ascontiguousarray(levels, np.uint8))
        return
    with _video_stream(source) as stream:
        for number, decoded in enumerate(stream.container.decode(stream)):
            if number in wanted:
                stored, turns = (
                    decoded.to_ndarray(format="rgb24"),
                    getattr(decoded, "rotation", 0) // 90,
                )
                yield number, frame(np.rot90(stored, turns), stored) if turns else frame(stored)
