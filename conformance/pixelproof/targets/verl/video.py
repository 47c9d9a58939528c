"""VERL's surfaces for clips. They make the same calls as those for images."""

from dataclasses import replace

from pixelproof import Grid, Limit, Surface
from pixelproof.model.surface import Chat, Sweep
from pixelproof.targets.qwen_video import QWEN_CLIPS, qwen_video
from pixelproof.targets.qwen_vl_utils import QWEN3_GRID, QWEN_GRID
from pixelproof.targets.verl.checkout import sft_takes_frame_lists
from pixelproof.targets.verl.declarations import fetched
from pixelproof.targets.verl.training import (
    AGENT_LOOP,
    PROTO_MICRO_BATCHES,
    QUEUE_LOOP,
    QWEN3_LOOP,
    RLHF_TOKENS,
    SFT,
    SFT_QWEN3,
)

# `fetch-video` in the target qwen-vl-utils has every name and storage; VERL only passes them on.
PASSED_ON: tuple[Sweep, ...] = ("names", "looks", "forms")
# There every clip crashes before it is opened, which a decoder's defects would be blamed for.
NO_DECODING = Limit("video-file", "no file gets as far as a decoder in 0.7.0", versions="==0.7.0")


def with_clips(
    surface: Surface,
    grid: Grid = QWEN_GRID,
    *,
    chat: tuple[Chat, ...] = ("messages",),
    without_sweeps: tuple[Sweep, ...] = (*PASSED_ON, "huge", "clip-sizes", "clip-names"),
) -> Surface:
    """Return the surface that gives clips to the same call."""
    return replace(
        surface,
        name=f"{surface.name}-video",
        api=f"{surface.api}, on clips",
        containers=("parquet",),
        effort=0.1,
        crowd=8,
        uses=(*surface.uses, "fetch_video"),
        chat=chat,
        without_sweeps=without_sweeps,
        video=qwen_video(grid),
        **fetched(("path", "relative", "uri"), grid, limits=(*QWEN_CLIPS, NO_DECODING)),
    )


VIDEO_SURFACES = (
    with_clips(RLHF_TOKENS, without_sweeps=PASSED_ON),
    with_clips(AGENT_LOOP, without_sweeps=PASSED_ON),
    with_clips(QWEN3_LOOP, QWEN3_GRID, without_sweeps=(*PASSED_ON, "huge", "clip-names")),
    with_clips(QUEUE_LOOP, chat=("messages", "tools")),
    with_clips(PROTO_MICRO_BATCHES, chat=()),
    with_clips(replace(SFT, holds=sft_takes_frame_lists), without_sweeps=PASSED_ON),
    with_clips(replace(SFT_QWEN3, holds=sft_takes_frame_lists), QWEN3_GRID),
)
