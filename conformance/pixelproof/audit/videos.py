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

from pixelproof.audit.config import WorkerConfig
from pixelproof.audit.sources import AnySize, Source, traits_of, true_image
from pixelproof.judge.diagnosis import nearest
from pixelproof.judge.pixels import distance
from pixelproof.judge.truth import Readings, TrueClip, TrueImage, as_rgb
from pixelproof.model.data_format import Flaw
from pixelproof.model.observation import Pixels
from pixelproof.model.surface import Surface
from pixelproof.model.tensors import ReturnedClip
from pixelproof.model.video import INSTALL, Sample
from pixelproof.staging.video_files import encoder_objection
from pixelproof.targets import load_target

NO_DECODER = Flaw(
    "no video decoder is installed, so even a valid clip cannot be read",
    f"Install one where training runs, as {INSTALL} does.",
)
_CORRUPT = Flaw("a video is corrupt, or no video at all", "Fetch it again, or remove the row.")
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
            return replace(source, size=(stream.codec_context.width, stream.codec_context.height))
    except Exception:  # FFmpeg's errors are of many kinds
        return replace(source, content=None, flaw=source.flaw or _CORRUPT)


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
        truth = dict(_decoded(source, {number for each in near for number in each}))
        places = [_closest(truth, *pair) for pair in zip(near, frames, strict=True)]
        sample = Sample(tuple(places), 1)
    else:
        images = [true_image(each, AnySize(), traits) for each in video]
        truth = {at: _as_thumbnails(each) for at, each in enumerate(images) if each.readings}
        repeats = min(max(len(frames) - len(video), 0), len(video) % 2)  # to an even count
        sample = Sample(tuple(range(len(video))), 1, repeats)
    is_whole = truth.keys() >= set(sample.places)
    return TrueClip(source.reference, truth if is_whole else {}, sample, 1, traits, lossy=True)


def _closest(truth: Mapping[int, TrueImage], numbers: Sequence[int], frame: Pixels) -> int:
    def gap(number: int) -> float:
        return distance(nearest(truth[number].readings, frame), frame)

    return min((each for each in numbers if each in truth), key=gap, default=numbers[0])


def _as_thumbnails(image: TrueImage) -> TrueImage:
    return replace(image, readings={key: _small(each) for key, each in image.readings.items()})


def _spread(
    total: int, rate: float, count: int, times: Sequence[float] | None
) -> list[tuple[int, ...]]:
    """Return the frames that may be at each position. Decoders count a frame more or less."""
    exact = np.linspace(0, total - 1, count) if times is None else np.multiply(times, rate)
    middles = (min(max(round(each), 0), total - 1) for each in exact.tolist())
    return [tuple(n for n in (at, at - 1, at + 1) if 0 <= n < total) or (0,) for at in middles]


def _length(source: Source) -> tuple[int, float]:
    """Return the number of frames, and their rate."""
    if source.content is None:
        return 0, 1
    if is_array(source):
        return len(np.load(str(source.content), mmap_mode="r")), 1
    with _video_stream(source) as stream:
        packets = sum(1 for packet in stream.container.demux(stream) if packet.size)
        return packets, float(stream.average_rate or 1)


def _decoded(source: Source, wanted: Collection[int]) -> Iterator[tuple[int, TrueImage]]:
    def frame(*poses: Pixels) -> TrueImage:
        readings: Readings = {(("pose", str(at)),): _small(each) for at, each in enumerate(poses)}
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
        for number, each in enumerate(stream.container.decode(stream)):
            if number in wanted:
                stored, turns = each.to_ndarray(format="rgb24"), getattr(each, "rotation", 0) // 90
                yield number, frame(np.rot90(stored, turns), stored) if turns else frame(stored)
