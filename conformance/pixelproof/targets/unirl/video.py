"""UniRL's condition videos, and its batches of them."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from pixelproof import (
    Call,
    Job,
    Limit,
    Returned,
    ReturnedClip,
    RowInput,
    Surface,
    Video,
    column,
    framework,
    write_data,
)
from pixelproof.targets.decoders import decoder_problem
from pixelproof.targets.unirl.calls import batch_rows, media, operations_of, primitives_of
from pixelproof.worker.calls import attempt_row

ONE_CLIP = Limit(
    "many-clips",
    "a prompt has one condition video at most",
    refusal="ValueError: .*(at most one|<=1)",
)
ALL_OR_NONE = Limit(
    "lacks-clip",
    "a batch has videos in all rows or none",
    refusal="ValueError: .*(incomplete|Heterogeneous)",
)
IMAGES_IN_ALL_OR_NONE = replace(
    ALL_OR_NONE,
    when="text-only|clip-without-image any:image",
    reason="a batch has images in all rows or none",
)
ONE_IMAGE = replace(ONE_CLIP, when="many-images", reason="a prompt has one condition image at most")
ONE_SIZE = Limit(
    "mixed-clip-sizes shards",
    "shards of different sizes may be refused, loudly",
    refusal="(?i)(Value|NotImplemented)Error: .*(size|shape|resolution)",
)
FILES = Video(
    storages=("npy", "mkv", "mp4", "mov", "npz"),
    file_forms=("path", "relative"),
    images=False,
    decoder=partial(decoder_problem, "av"),
)


def clip_media(row: RowInput) -> list[dict[str, str]]:
    return [{"modality": "video", "role": "condition", "uri": clip.value} for clip in row.clips]


def returned_clip(video: Any) -> ReturnedClip:
    with framework():
        return ReturnedClip(video.to_pils())


def condition_videos() -> Call:
    import torchvision  # noqa: F401 - or the first call would, and be charged for it
    from unirl.data.data_source import _load_condition_videos
    from unirl.types.media import MediaRef

    def returned(row: RowInput) -> Returned:
        refs = [[MediaRef(**each) for each in clip_media(row)]]
        with framework(refs):
            videos = _load_condition_videos(refs) or []
        return Returned(row.id, clips=list(map(returned_clip, videos)))

    return lambda job: [attempt_row(row.id, partial(returned, row)) for row in job.rows]


def video_source(*, evaluation: bool = False) -> Call:
    from unirl.data.data_source import MultimodalRLDataSource

    def record(row: RowInput) -> dict[str, Any]:
        listed = column(row, "media", media(row) + clip_media(row))
        return {"prompt_id": str(row.id), "prompt": row.text, **listed}

    def batches(file: str, size: int) -> list[Any]:
        """Make one batch of the file, so that its rows are stretched together."""
        run = SimpleNamespace(data_path=file, eval_data_path=file if evaluation else None, seed=0)
        config = SimpleNamespace(run=run, algorithm=SimpleNamespace(prompts_per_rollout=size))
        with framework():
            source = MultimodalRLDataSource(config)
            return (
                list(source.iter_eval_batches(size)) if evaluation else [source.get_samples(size)]
            )

    def call(job: Job) -> Iterator[Returned]:
        for file, rows in zip(write_data(job, record), job.shards, strict=True):
            for batch in batches(file, len(rows)):
                _, found = primitives_of(batch)
                videos = found["video"].to_list() if "video" in found else []
                for at, row in enumerate(batch_rows(batch)):
                    yield row._replace(clips=list(map(returned_clip, videos[at : at + 1])))

    return call


def videos_batch() -> Call:
    import torch
    from unirl.types import primitives

    operations = operations_of(primitives.Videos)

    def pack(rows: list[RowInput]) -> Any:
        """Release 0.1 has no loader of clips, so the frames are given as tensors."""
        arrays = [np.load(row.clips[0].value) for row in rows]
        videos = [primitives.Video(frames=torch.from_numpy(each) / 255) for each in arrays]
        with framework(videos):
            return primitives.Videos.from_list(videos)

    def call(job: Job) -> list[Returned]:
        shards = list(map(pack, job.shards))
        with framework(shards):
            batch = primitives.Videos.concat(shards) if len(shards) > 1 else shards[0]
        for name, argument in job.steps:
            with framework(batch):
                batch = operations[name](batch, argument)
        with framework():
            return [Returned(None, clips=[returned_clip(video)]) for video in batch.to_list()]

    return call


def source_takes_videos() -> bool:
    from unirl.data import data_source

    return "video" in inspect.getsource(data_source)


VIDEO_SOURCE = Surface(
    name="video-source",
    layer="batch",
    api="MultimodalRLDataSource.get_samples with condition videos",
    connect=video_source,
    versions=">=0.2",
    holds=source_takes_videos,
    forms=("path", "relative"),
    claim="load_video opens a local path, as an array or through PyAV",
    containers=("jsonl", "json"),
    relative_to="data",
    limits=(ONE_CLIP, ALL_OR_NONE, ONE_IMAGE, IMAGES_IN_ALL_OR_NONE),
    uses=("TextPromptDataset", "load_video"),
    effort=0.6,
    without_sweeps=("names", "forms"),
    video=replace(FILES, stretches=True, images=True),
)
VIDEO_SURFACES = (
    Surface(
        name="condition-videos",
        layer="loader",
        api="unirl.data.data_source._load_condition_videos",
        connect=condition_videos,
        versions=">=0.2",
        reached_by=("video-source",),
        forms=VIDEO_SOURCE.forms,
        claim=VIDEO_SOURCE.claim,
        limits=(
            ONE_CLIP,
            Limit(
                "video-file like-a-url",
                "the dataset hands this helper absolute paths",
                advisory=True,
            ),
        ),
        uses=("load_video",),
        effort=0.6,
        video=FILES,
    ),
    VIDEO_SOURCE,
    replace(
        VIDEO_SOURCE,
        name="eval-videos",
        api="MultimodalRLDataSource.iter_eval_batches with condition videos",
        connect=partial(video_source, evaluation=True),
        effort=0.3,
        without_sweeps=("names", "huge", "forms"),
    ),
    Surface(
        name="videos",
        layer="batch",
        api="Videos.from_list, concat, to_list",
        connect=videos_batch,
        forms=("path",),
        claim="Videos is a Batch, whose operations work on its samples",
        operations=("concat", "chunk", "select", "reorder", "slice", "repeat", "pickle"),
        limits=(
            ONE_SIZE,
            Limit("many-clips", "Videos holds one clip for each row"),
            Limit("bad", "Videos is given tensors, not files"),
        ),
        without_sweeps=("names",),
        video=Video(storages=("npy",), stretches=True, images=False),
    ),
)
