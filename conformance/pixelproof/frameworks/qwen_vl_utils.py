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
    each_image,
    framework,
)
from pixelproof.api.surface import Successor
from pixelproof.frameworks.qwen_video import QWEN_CLIPS, clip_part, qwen_video
from pixelproof.processors.clip_tensors import fetched_clip
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.worker.calls import attempt_row

# It rounds a side of a few pixels up to one step, where Transformers enlarges the whole image.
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


def vision_info(patch: int) -> Call:
    """Call `process_vision_info`: with metadata for Qwen3-VL, and without for Qwen2.5-VL."""
    from qwen_vl_utils import process_vision_info

    settings = {"image_patch_size": patch, "return_video_metadata": True} if patch == 16 else {}

    def returned(row: RowInput) -> Returned:
        messages = [message_of(row)]
        with framework(messages):
            images, videos, kwargs = process_vision_info(
                messages, return_video_kwargs=True, **settings
            )
        rates = zip_longest(videos or [], kwargs.get("fps", []))
        return Returned(row.id, images or [], clips=[fetched_clip(*rate) for rate in rates])

    return lambda job: [attempt_row(row.id, partial(returned, row)) for row in job.rows]


CLAIM = "its README shows file:// URIs, URLs, data URLs, PIL images and lists of frames"
TARGET = Target(
    name="qwen-vl-utils",
    module="qwen_vl_utils",
    shared=True,
    surfaces=(
        Surface(
            name="fetch-image",
            layer="loader",
            api="qwen_vl_utils.fetch_image",
            connect=fetch_image,
            forms=FORMS,
            claim=CLAIM,
            resizes=dict.fromkeys(FORMS, QWEN_GRID),
            resize_options=True,
            limits=(QWEN_ASPECT,),
            effort=3,
            uses=("qwen-vl-utils",),
        ),
        Surface(
            name="vision-info",
            layer="loader",
            api="qwen_vl_utils.process_vision_info",
            connect=partial(vision_info, patch=14),
            forms=FORMS,
            claim=CLAIM,
            resizes=dict.fromkeys(FORMS, QWEN_GRID),
            resize_options=True,
            video=qwen_video(QWEN_GRID, FORMS),
            limits=(QWEN_ASPECT, *QWEN_CLIPS),
            effort=3,
            uses=("qwen-vl-utils", "fetch_video"),
        ),
        Surface(
            name="fetch-video-metadata",
            layer="loader",
            api="qwen_vl_utils.process_vision_info with patch size 16 and metadata",
            connect=partial(vision_info, patch=16),
            versions=">=0.0.14",
            forms=FORMS,
            claim=CLAIM,
            resizes=dict.fromkeys(FORMS, QWEN3_GRID),
            resize_options=True,
            video=qwen_video(QWEN3_GRID, FORMS),
            limits=(QWEN_ASPECT, *QWEN_CLIPS),
            effort=1,
            uses=("qwen-vl-utils", "fetch_video"),
            without_sweeps=("names", "paths", "looks", "huge", "forms"),
        ),
    ),
    retired={"fetch-video": Successor("vision-info", clips_only=True)},
)
