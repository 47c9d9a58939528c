"""How qwen-vl-utils takes clips, for every framework that hands its clips to `fetch_video`."""

from typing import Any

from pixelproof import ClipRef, Grid, Limit
from pixelproof.api.kinds import NOT_LOADED
from pixelproof.api.video import EvenSpread, EveryFrame, FrameGrid, Video
from pixelproof.frameworks.decoders import decoder_problem

STORED_FRAMES = ("path", "relative", "uri", "data-url", "http")
QWEN_CLIPS = (
    Limit(
        "too-short", "Qwen samples two frames or more of a file", advisory=True, kinds=NOT_LOADED
    ),
    Limit(
        "video-file awkward-width",
        "decord 0.6 cannot read such a width",
        advisory=True,
        kinds=(*NOT_LOADED, "pixels-changed"),
    ),
)


def qwen_decoder() -> str:
    """Ask the decoder that qwen-vl-utils chooses, and the one that it falls back on."""
    from qwen_vl_utils.vision_process import get_video_reader_backend

    return decoder_problem(get_video_reader_backend(), "torchvision")


def qwen_video(images: Grid, frame_forms: tuple[str, ...] = STORED_FRAMES) -> Video:
    """Declare the defaults of `fetch_video`, for a loader whose images have this grid."""
    token = images.step**2  # in pixels
    return Video(
        storages=("frames", "mkv", "mp4", "mov"),
        frame_forms=frame_forms,
        file_forms=("path", "relative", "uri"),
        lists=EveryFrame(multiple=2),
        files=EvenSpread(rate=2, least=4, most=768, multiple=2),
        grid=FrameGrid(
            images, min_pixels=128 * token, max_pixels=768 * token, total_pixels=115_200 * token
        ),
        decoder=qwen_decoder,
    )


def clip_part(clip: ClipRef) -> dict[str, Any]:
    return {"type": "video", "video": clip.value, **clip.options}
