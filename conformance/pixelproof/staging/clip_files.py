"""Stage the clips of a scenario, and keep the truth about them."""

from dataclasses import replace
from functools import lru_cache, partial
from zlib import crc32

from pixelproof.api.forms import FORMS
from pixelproof.api.job import ClipRef
from pixelproof.api.resize import Resize, Stretch
from pixelproof.api.scenario import Scenario, Size, Storage
from pixelproof.api.scenario_parts import clips, shard_spans
from pixelproof.api.video import FrameChoice, Video
from pixelproof.checks.truth import TrueClip, TrueImage
from pixelproof.staging.files import ImageFiles, stage_picture
from pixelproof.staging.image_specs import ImageSpec, encoded
from pixelproof.staging.layout import Layout, picture_of
from pixelproof.staging.resizes import clip_options, sample_of
from pixelproof.staging.video_files import encode_clip


def stage_clip(
    layout: Layout, position: int, at: int, video: Video, files: ImageFiles, edition: int
) -> tuple[ClipRef, TrueClip]:
    """Add a row's clip to `files`. Another `edition` has other frames throughout."""
    number, row = layout.ids[position], layout.scenario.rows[position]
    clip, places = row.clips[at], layout.clip_places[position][at]
    traits = layout.traits[position][len(row.images) + at]
    seeds = (crc32(repr((number, at, n, edition)).encode()) for n in range(clip.frames))
    specs = tuple(ImageSpec(seed, clip.size, clip.mode, clip.format) for seed in seeds)
    is_list, is_named = clip.storage == "frames", FORMS[clip.form].reference_to is not None
    if is_list:
        contents = [encoded(spec).content for spec in specs]
    else:
        contents = [_encoded_clip(specs, clip.storage, clip.rate)]
    pictures = [picture_of(clip, n) for n in range(len(places))]
    values = list(map(partial(stage_picture, files=files), pictures, contents, places))
    options = clip_options(clip, video)
    # Where it is too short to be sampled, no more can be asked than its own frames.
    sample = sample_of(clip, video) or FrameChoice(tuple(range(clip.frames)), clip.rate)
    resize = video.resize(sample, options, is_list=is_list)
    if video.stretches:
        resize = _stretch(layout.scenario, position)

    def frame(n: int) -> TrueImage:
        picture, place = (pictures[n], places[n]) if is_list else (pictures[0], places[0])
        return TrueImage(
            reference=place.reference,
            readings=encoded(specs[n]).readings,
            traits=traits,
            resize=resize,
            decoys=partial(files.decoys_near, picture, place),
            name=picture.name if is_named else "",
            origin=(number, -1 - at),
        )

    reference = places[0].reference
    truth = TrueClip(
        reference=f"a list of {clip.frames} frames from {reference}" if is_list else reference,
        frames={n: frame(n) for n in range(clip.frames)} if clip.damage == "none" else {},
        sample=sample,
        rate=clip.rate,
        lossy=video.lossy,
        # Matroska stores whole milliseconds, so the clip's length may be off by one.
        rate_error=0.001 * clip.rate / clip.frames if "rounded-times" in traits else 0.0,
        traits=traits,
        marker=places[0].marker.partition("-f")[0] if is_named else "",
        unreadable_frame=None if clip.damage == "none" else replace(frame(0), readings={}),
    )
    value = values if is_list else values[0]
    return ClipRef(FORMS[clip.form].family, value, clip.size, clip.frames, options), truth


@lru_cache(maxsize=200)
def _encoded_clip(specs: tuple[ImageSpec, ...], storage: Storage, rate: float) -> bytes:
    return encode_clip([encoded(spec).readings[()] for spec in specs], storage, rate)


def _stretch(scenario: Scenario, position: int) -> Resize:
    """Return the stretch to the largest sides in the row's shard, and perhaps in the batch."""
    shard = next(span for span in shard_spans(scenario) if position in span)
    mates = [clip.size for at in shard for clip in scenario.rows[at].clips]
    return Stretch(_largest(mates), then=_largest([clip.size for clip in clips(scenario)]))


def _largest(sizes: list[Size]) -> Size:
    return max(width for width, _ in sizes), max(height for _, height in sizes)


def with_traits(clip: TrueClip, added: set[str]) -> TrueClip:
    frames = {n: replace(image, traits=image.traits | added) for n, image in clip.frames.items()}
    return replace(clip, frames=frames, traits=clip.traits | added)
