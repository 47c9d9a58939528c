"""UniRL: its loaders, its manifests, and its batches of images and of references."""

from functools import partial
from typing import Any

from pixelproof import Limit, Surface, Target
from pixelproof.targets.unirl.calls import (
    condition_images,
    data_source,
    images_batch,
    load_image_rgb,
    media_refs,
    prompt_dataset,
    prompt_media,
    sft_load_image,
    supervised_dataset,
)
from pixelproof.targets.unirl.formats import FORMATS
from pixelproof.targets.unirl.video import VIDEO_SURFACES

LOCAL = ("path", "relative")
OPENS_PATHS = "a media uri goes to PIL.Image.open"
MANIFESTS = "_resolve_media_uri joins a relative uri to the manifest's folder"
ONE_IMAGE = Limit(
    "many-images",
    "a prompt has one condition image at most",
    refusal="ValueError: .*(at most one|<=1)",
)
ALL_OR_NONE = Limit(
    "text-only any:image",
    "a batch has images in all rows or none",
    refusal="ValueError: .*(incomplete|Heterogeneous)",
)
ONE_SIZE = Limit(
    "mixed-sizes",
    "mixed sizes may be refused, loudly",
    refusal="(?i)(Value|NotImplemented|Assertion)Error: "
    ".*(size|shape|uniform|resolution|dimension|homogeneous)",
)
ONE_EACH = tuple(
    Limit(when, "Images holds one image for each row") for when in ("many-images", "text-only")
)
FROM_MANIFEST: dict[str, Any] = {
    "forms": LOCAL,
    "claim": MANIFESTS,
    "containers": ("jsonl", "json"),
    "relative_to": "data",
}
PROMPT_MEDIA: dict[str, Any] = FROM_MANIFEST | {
    "layer": "batch",
    "versions": ">=0.2",
    "effort": 0.6,
    "uses": ("TextPromptDataset",),
    "without_sweeps": ("looks", "huge", "data-files"),
}
IMAGES: dict[str, Any] = {
    "layer": "batch",
    "uses": ("Images",),
    "forms": ("path",),
    "claim": "Images is a Batch, whose operations work on its samples",
    "operations": ("concat", "chunk", "select", "reorder", "slice", "repeat", "pickle"),
    "limits": (ONE_SIZE, *ONE_EACH),
}

TARGET = Target(
    name="unirl",
    module="unirl",
    requires=("torchvision",),
    formats=FORMATS,
    releases=("0.1.0", "0.2.0"),
    surfaces=(
        Surface(
            name="condition-images",
            layer="loader",
            api="unirl.data.data_source._load_condition_images",
            connect=condition_images,
            reached_by=("data-source",),
            forms=LOCAL,
            claim=OPENS_PATHS,
            limits=(ONE_IMAGE,),
            effort=1.5,
        ),
        Surface(
            name="sft-load-image",
            layer="loader",
            api="unirl.train.sft.track_builder._load_pil_image",
            connect=sft_load_image,
            reached_by=("supervised-dataset",),
            forms=LOCAL,
            claim=OPENS_PATHS,
            versions=">=0.2",
            effort=0.6,
        ),
        Surface(
            name="load-image-rgb",
            layer="loader",
            api="unirl.models.qwen3_omni.media.load_image_rgb",
            connect=load_image_rgb,
            forms=(*LOCAL, "http"),
            claim="it has a branch for http(s), and opens anything else as a path",
            versions=">=0.2",
            effort=0.6,
        ),
        Surface(
            name="prompt-dataset",
            layer="dataset",
            api="TextPromptDataset, _load_condition_images",
            connect=prompt_dataset,
            reached_by=("data-source",),
            uses=("TextPromptDataset",),
            limits=(ONE_IMAGE,),
            effort=1.5,
            **FROM_MANIFEST,
        ),
        Surface(
            name="supervised-dataset",
            layer="dataset",
            api="SupervisedDataset, _load_pil_images",
            connect=supervised_dataset,
            versions=">=0.2",
            **FROM_MANIFEST,
        ),
        Surface(
            name="data-source",
            layer="batch",
            api="MultimodalRLDataSource.get_samples",
            connect=data_source,
            uses=("TextPromptDataset", "Images"),
            limits=(ONE_IMAGE, ALL_OR_NONE, ONE_SIZE),
            effort=1.5,
            **FROM_MANIFEST,
        ),
        Surface(
            name="eval-batches",
            layer="batch",
            api="MultimodalRLDataSource.iter_eval_batches",
            connect=partial(data_source, evaluation=True),
            versions=">=0.2",
            limits=(ONE_IMAGE, ALL_OR_NONE, ONE_SIZE),
            uses=("TextPromptDataset", "Images"),
            without_sweeps=("huge", "data-files"),
            **FROM_MANIFEST,
        ),
        Surface(
            name="prompt-media",
            api="MultimodalRLDataSource.get_samples with the role prompt, load_image_rgb",
            connect=prompt_media,
            **PROMPT_MEDIA,
        ),
        Surface(
            name="eval-prompt-media",
            api="MultimodalRLDataSource.iter_eval_batches with the role prompt, load_image_rgb",
            connect=partial(prompt_media, evaluation=True),
            **PROMPT_MEDIA,
        ),
        Surface(
            name="media-refs",
            layer="batch",
            api="MediaRefs.from_rows, concat, load_image_rgb",
            connect=media_refs,
            forms=("path",),
            claim="MediaRefs is a Batch, whose operations work on its rows",
            versions=">=0.2",
            operations=IMAGES["operations"],
            without_sweeps=("looks", "huge"),
        ),
        Surface(
            name="images",
            api="Images.from_list, concat, to_list",
            connect=partial(images_batch, to_pils=False),
            effort=1.5,
            **IMAGES,
        ),
        Surface(
            name="images-to-pils",
            api="Images.from_list, concat, to_pils",
            connect=partial(images_batch, to_pils=True),
            versions=">=0.2",
            effort=0.6,
            **IMAGES,
        ),
        *VIDEO_SURFACES,
    ),
)
