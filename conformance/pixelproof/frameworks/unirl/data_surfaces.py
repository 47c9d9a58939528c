"""The surfaces of UniRL's loaders and manifests, and of its batches of images and references."""

from dataclasses import replace
from functools import partial

from pixelproof import Limit, Surface, Video
from pixelproof.api.kinds import NOT_LOADED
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
CLIP_FILES = Video(
    storages=("npy", "mkv", "mp4", "mov", "npz"),
    file_forms=LOCAL,
    decoder=partial(decoder_problem, "av"),
)
ONE_EACH = tuple(
    Limit(when, "Images contains one image for each row") for when in ("many-images", "text-only")
)
OPERATIONS = ("concat", "chunk", "select", "reorder", "slice", "repeat", "pickle")

DATA_SOURCE = Surface(
    name="data-source",
    layer="batch",
    api="MultimodalRLDataSource.get_samples",
    connect=data_source,
    uses=("TextPromptDataset", "Images", "load_video"),
    forms=LOCAL,
    claim=MANIFESTS,
    containers=("jsonl", "json"),
    relative_to="data",
    video=replace(CLIP_FILES, stretches=True),
    limits=SOURCE_LIMITS,
)
PROMPT_MEDIA = replace(
    DATA_SOURCE,
    name="prompt-media",
    api="MultimodalRLDataSource.get_samples with the role prompt, load_image_rgb",
    connect=prompt_media,
    uses=("TextPromptDataset",),
    versions=">=0.2",
    video=None,
    limits=(),
)
IMAGES = Surface(
    name="images",
    layer="batch",
    api="Images.from_list, concat, to_list",
    connect=partial(images_batch, to_pils=False),
    uses=("Images",),
    forms=("path",),
    claim="Images is a Batch, whose operations work on its samples",
    operations=OPERATIONS,
    limits=(ONE_SIZE, *ONE_EACH),
)

DATA_SURFACES = (
    Surface(
        name="condition-images",
        layer="loader",
        api="unirl.data.data_source._load_condition_images",
        connect=condition_images,
        reached_by=("data-source",),
        forms=LOCAL,
        claim=OPENS_PATHS,
        limits=(ONE_IMAGE,),
    ),
    Surface(
        name="sft-load-image",
        layer="loader",
        api="unirl.train.sft.track_builder._load_pil_image",
        connect=sft_load_image,
        versions=">=0.2",
        reached_by=("supervised-dataset",),
        forms=LOCAL,
        claim=OPENS_PATHS,
    ),
    Surface(
        name="load-image-rgb",
        layer="loader",
        api="unirl.models.qwen3_omni.media.load_image_rgb",
        connect=load_image_rgb,
        versions=">=0.2",
        forms=(*LOCAL, "http"),
        claim="it has a branch for http(s), and opens anything else as a path",
    ),
    Surface(
        name="prompt-dataset",
        layer="dataset",
        api="TextPromptDataset, _load_condition_images",
        connect=prompt_dataset,
        uses=("TextPromptDataset",),
        reached_by=("data-source",),
        forms=LOCAL,
        claim=MANIFESTS,
        containers=("jsonl", "json"),
        relative_to="data",
        limits=(ONE_IMAGE,),
    ),
    Surface(
        name="supervised-dataset",
        layer="dataset",
        api="SupervisedDataset, _load_pil_images",
        connect=supervised_dataset,
        versions=">=0.2",
        reached_by=("sft-trainer",),
        forms=LOCAL,
        claim=MANIFESTS,
        containers=("jsonl", "json"),
        relative_to="data",
    ),
    DATA_SOURCE,
    replace(
        DATA_SOURCE,
        name="eval-batches",
        api="MultimodalRLDataSource.iter_eval_batches",
        connect=partial(data_source, evaluation=True),
        versions=">=0.2",
    ),
    PROMPT_MEDIA,
    replace(
        PROMPT_MEDIA,
        name="eval-prompt-media",
        api="MultimodalRLDataSource.iter_eval_batches with the role prompt, load_image_rgb",
        connect=partial(prompt_media, evaluation=True),
    ),
    Surface(
        name="media-refs",
        layer="batch",
        api="MediaRefs.from_rows, concat, load_image_rgb",
        connect=media_refs,
        versions=">=0.2",
        forms=("path",),
        claim="MediaRefs is a Batch, whose operations work on its rows",
        operations=OPERATIONS,
    ),
    IMAGES,
    replace(
        IMAGES,
        name="images-to-pils",
        api="Images.from_list, concat, to_pils",
        connect=partial(images_batch, to_pils=True),
        versions=">=0.2",
    ),
    Surface(
        name="condition-videos",
        layer="loader",
        api="unirl.data.data_source._load_condition_videos",
        connect=condition_videos,
        uses=("load_video",),
        versions=">=0.2",
        reached_by=("data-source",),
        forms=LOCAL,
        claim="load_video opens a local path, as an array or through PyAV",
        video=replace(CLIP_FILES, images=False),
        limits=(
            ONE_CLIP,
            Limit(
                "video-file like-a-url",
                "the dataset hands this helper absolute paths",
                advisory=True,
                kinds=NOT_LOADED,
            ),
        ),
    ),
    Surface(
        name="videos",
        layer="batch",
        api="Videos.from_list, concat, to_list",
        connect=videos_batch,
        forms=("path",),
        claim="Videos is a Batch, whose operations work on its samples",
        video=Video(storages=("npy",), stretches=True, images=False),
        operations=OPERATIONS,
        limits=(
            Limit(
                "mixed-clip-sizes shards",
                "shards of different sizes may be refused, loudly",
                refusal="(?i)(Value|NotImplemented)Error: .*(size|shape|resolution)",
            ),
            Limit("many-clips", "Videos contains one clip for each row"),
            Limit("bad", "Videos is given tensors, not files"),
        ),
    ),
)
