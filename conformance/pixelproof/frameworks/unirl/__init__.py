"""UniRL: its loaders, its manifests, and its batches of images and of references."""

from functools import partial
from typing import Any

from pixelproof import Limit, Surface, Target, Video
from pixelproof.api.kinds import NOT_LOADED
from pixelproof.api.surface import Successor
from pixelproof.audit.readers.unirl import FORMATS
from pixelproof.frameworks.decoders import decoder_problem
from pixelproof.frameworks.unirl.data_calls import (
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
from pixelproof.frameworks.unirl.model_surfaces import MODEL_SURFACES, unknown_pipelines
from pixelproof.frameworks.unirl.trainer_surfaces import TRAINERS
from pixelproof.frameworks.unirl.video_calls import (
    condition_videos,
    source_lacks_videos,
    videos_batch,
)

LOCAL = ("path", "relative")
OPENS_PATHS = "a media uri goes to PIL.Image.open"
MANIFESTS = "_resolve_media_uri joins a relative uri to the manifest's folder"
TOO_MANY = "ValueError: .*(at most one|<=1)"
UNEVEN = "ValueError: .*(incomplete|Heterogeneous)"
ONE_IMAGE = Limit("many-images", "a prompt has one condition image at most", refusal=TOO_MANY)
ONE_CLIP = Limit("many-clips", "a prompt has one condition video at most", refusal=TOO_MANY)
ONE_SIZE = Limit(
    "mixed-sizes",
    "mixed sizes may be refused, loudly",
    refusal="(?i)(Value|NotImplemented|Assertion)Error: "
    ".*(size|shape|uniform|resolution|dimension|homogeneous)",
)
SOURCE_LIMITS = (
    ONE_IMAGE,
    ONE_CLIP,
    Limit(
        "text-only|clip-without-image any:image",
        "a batch has images in all rows or none",
        refusal=UNEVEN,
    ),
    Limit("lacks-clip", "a batch has videos in all rows or none", refusal=UNEVEN),
    Limit("video", "videos are loaded from 0.2 on", versions="<0.2", holds=source_lacks_videos),
    ONE_SIZE,
)
VIDEO_FILES: dict[str, Any] = {
    "storages": ("npy", "mkv", "mp4", "mov", "npz"),
    "file_forms": LOCAL,
    "decoder": partial(decoder_problem, "av"),
}
ONE_EACH = tuple(
    Limit(when, "Images contains one image for each row") for when in ("many-images", "text-only")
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
            reached_by=("sft-trainer",),
            versions=">=0.2",
            **FROM_MANIFEST,
        ),
        Surface(
            name="data-source",
            layer="batch",
            api="MultimodalRLDataSource.get_samples",
            connect=data_source,
            video=Video(stretches=True, **VIDEO_FILES),
            uses=("TextPromptDataset", "Images", "load_video"),
            limits=SOURCE_LIMITS,
            effort=2,
            **FROM_MANIFEST,
        ),
        Surface(
            name="eval-batches",
            layer="batch",
            api="MultimodalRLDataSource.iter_eval_batches",
            connect=partial(data_source, evaluation=True),
            versions=">=0.2",
            video=Video(stretches=True, **VIDEO_FILES),
            limits=SOURCE_LIMITS,
            effort=1.3,
            uses=("TextPromptDataset", "Images", "load_video"),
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
        Surface(
            name="condition-videos",
            layer="loader",
            api="unirl.data.data_source._load_condition_videos",
            connect=condition_videos,
            versions=">=0.2",
            reached_by=("data-source",),
            forms=LOCAL,
            claim="load_video opens a local path, as an array or through PyAV",
            video=Video(images=False, **VIDEO_FILES),
            limits=(
                ONE_CLIP,
                Limit(
                    "video-file like-a-url",
                    "the dataset hands this helper absolute paths",
                    advisory=True,
                    kinds=NOT_LOADED,
                ),
            ),
            uses=("load_video",),
            effort=0.6,
        ),
        Surface(
            name="videos",
            layer="batch",
            api="Videos.from_list, concat, to_list",
            connect=videos_batch,
            forms=("path",),
            claim="Videos is a Batch, whose operations work on its samples",
            video=Video(storages=("npy",), stretches=True, images=False),
            operations=IMAGES["operations"],
            limits=(
                Limit(
                    "mixed-clip-sizes shards",
                    "shards of different sizes may be refused, loudly",
                    refusal="(?i)(Value|NotImplemented)Error: .*(size|shape|resolution)",
                ),
                Limit("many-clips", "Videos contains one clip for each row"),
                Limit("bad", "Videos is given tensors, not files"),
            ),
            without_sweeps=("names",),
        ),
        *MODEL_SURFACES,
        *TRAINERS,
    ),
    unchecked=unknown_pipelines,
    retired={
        "video-source": Successor("data-source", clips_only=True),
        "eval-videos": Successor("eval-batches", clips_only=True),
    },
)
