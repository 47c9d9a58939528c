"""qwen-vl-utils: the loader under VERL, ms-swift and Qwen's own examples."""

from dataclasses import replace
from functools import partial
from typing import Any

from pixelproof import (
    QWEN2_5_VL,
    Call,
    Grid,
    Ref,
    RowInput,
    Surface,
    Target,
    attempt,
    each_image,
    framework,
)
from pixelproof.processors.qwen import QWEN_ASPECT

QWEN_GRID = Grid(step=28, min_pixels=3136, max_pixels=12_845_056, resample="bicubic")
QWEN3_GRID = Grid(step=32, min_pixels=4096, max_pixels=16_777_216, resample="bicubic")  # patch 16
# A processor with the loader's own bounds, so that it adds no second resize.
QWEN_LIKE_LOADER = replace(QWEN2_5_VL, max_pixels=QWEN_GRID.max_pixels)
FORMS = ("path", "relative", "uri", "data-url", "http", "pil")


def part_of(image: Ref) -> dict[str, Any]:
    return {"type": "image", "image": image.value, **image.options}


def message_of(row: RowInput) -> dict[str, Any]:
    content = [*map(part_of, row.images), {"type": "text", "text": row.text}]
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


TARGET = Target(
    name="qwen-vl-utils",
    module="qwen_vl_utils",
    shared=True,
    surfaces=tuple(
        Surface(
            name=name,
            layer="loader",
            api=f"qwen_vl_utils.{connect.__name__}",
            connect=connect,
            forms=FORMS,
            claim="its README shows local files as file:// URIs, URLs, data URLs and PIL images",
            resizes=dict.fromkeys(FORMS, QWEN_GRID),
            resize_options=True,
            limits=(QWEN_ASPECT,),
            effort=3,
            uses=("qwen-vl-utils",),
        )
        for name, connect in (("fetch-image", fetch_image), ("vision-info", process_vision_info))
    ),
)
