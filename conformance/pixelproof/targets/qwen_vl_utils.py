"""qwen-vl-utils: the loader under VERL, ms-swift and Qwen's own examples."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

from pixelproof import (
    QWEN2_5_VL,
    Call,
    Grid,
    Ref,
    Returned,
    RowInput,
    Surface,
    Target,
    attempt,
    each_image,
    framework,
)
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.targets.qwen_video import QWEN_CLIPS, clip_part, fetched_clip, qwen_video
from pixelproof.worker.calls import attempt_row

# It rounds a side of a few pixels up to one step, where Transformers enlarges the whole picture.
QWEN_GRID = Grid(step=28, min_pixels=3136, max_pixels=12_845_056, resample="bicubic", least_steps=1)
QWEN3_GRID = replace(QWEN_GRID, step=32, min_pixels=4096, max_pixels=16_777_216)  # patch 16
# A processor with the loader's own bounds, so that it adds no second resize.
QWEN_LIKE_LOADER = replace(QWEN2_5_VL, max_pixels=QWEN_GRID.max_pixels)
FORMS = ("path", "relative", "uri", "data-url", "http", "pil")


def part_of(image: Ref) -> dict[str, Any]:
    return {"type": "image", "image": image.value, **image.options}


def message_of(row: RowInput) -> dict[str, Any]:
    content = [
        *map(part_of, row.images),
        *map(clip_part, row.clips),
        {"type": "text", "text": row.text},
    ]
    return {"role": "user", "content": content}


def fetch_image() -> Call:
    from qwen_vl_utils import fetch_image

    return each_image(fetch_image, part_of)


def process_vision_info() -> Call:
    from qwen_vl_utils import process_vision_info

    def images(row: RowInput) -> list[Any]:
        messages = [message_of(row)]
        with framework(messages):
            return process_vision_info(messages)[0] or []

    return lambda job: [attempt(row.id, partial(images, row)) for row in job.rows]


def fetch_video(patch: int) -> Call:
    """Call it through `process_vision_info`: with metadata for Qwen3-VL, and without for 2.5."""
    from qwen_vl_utils import process_vision_info

    settings = {"image_patch_size": patch, "return_video_metadata": True} if patch == 16 else {}

    def returned(row: RowInput) -> Returned:
        messages = [message_of(row)]
        with framework(messages):
            images, videos, kwargs = process_vision_info(
                messages, return_video_kwargs=True, **settings
            )
        rates = zip_longest(videos or [], kwargs.get("fps", []))
        return Returned(row.id, images or [], clips=[fetched_clip(*each) for each in rates])

    return lambda job: [attempt_row(row.id, partial(returned, row)) for row in job.rows]


FETCH_IMAGE = Surface(
    name="fetch-image",
    layer="loader",
    api="qwen_vl_utils.fetch_image",
    connect=fetch_image,
    forms=FORMS,
    claim="its README shows local files as file:// URIs, URLs, data URLs and PIL images",
    resizes=dict.fromkeys(FORMS, QWEN_GRID),
    resize_options=True,
    limits=(QWEN_ASPECT,),
    effort=3,
    uses=("qwen-vl-utils",),
)
VISION_INFO = replace(
    FETCH_IMAGE,
    name="vision-info",
    api="qwen_vl_utils.process_vision_info",
    connect=process_vision_info,
)
FETCH_VIDEO = replace(
    FETCH_IMAGE,
    name="fetch-video",
    api="qwen_vl_utils.fetch_video, through process_vision_info",
    connect=partial(fetch_video, patch=14),
    claim="its README shows a clip as a list of frames, a path or a file:// URI",
    limits=(QWEN_ASPECT, *QWEN_CLIPS),
    effort=0.6,
    uses=("qwen-vl-utils", "fetch_video"),
    video=qwen_video(QWEN_GRID, FORMS),
)
FETCH_VIDEO_METADATA = replace(
    FETCH_VIDEO,
    name="fetch-video-metadata",
    api="qwen_vl_utils.fetch_video with patch size 16 and metadata, through process_vision_info",
    connect=partial(fetch_video, patch=16),
    versions=">=0.0.14",
    resizes=dict.fromkeys(FORMS, QWEN3_GRID),
    without_sweeps=("names", "looks", "huge", "forms"),
    video=qwen_video(QWEN3_GRID, FORMS),
)

TARGET = Target(
    name="qwen-vl-utils",
    module="qwen_vl_utils",
    shared=True,
    surfaces=(FETCH_IMAGE, VISION_INFO, FETCH_VIDEO, FETCH_VIDEO_METADATA),
)
