"""UniRL's condition videos, and its batches of them."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from pixelproof import (
    Call,
    Job,
    Returned,
    RowInput,
    framework,
)
from pixelproof.frameworks.unirl.data_calls import media, operations_of, returned_clip
from pixelproof.worker.calls import attempt_row


def condition_videos() -> Call:
    import torchvision  # noqa: F401 - or the first call would, and be charged for it
    from unirl.data.data_source import _load_condition_videos
    from unirl.types.media import MediaRef

    def returned(row: RowInput) -> Returned:
        refs = [[MediaRef(**entry) for entry in media(row)]]
        with framework(refs):
            videos = _load_condition_videos(refs) or []
        return Returned(row.id, clips=list(map(returned_clip, videos)))

    return lambda job: [attempt_row(row.id, partial(returned, row)) for row in job.rows]


def videos_batch() -> Call:
    import torch
    from unirl.types import primitives

    operations = operations_of(primitives.Videos)

    def pack(rows: list[RowInput]) -> Any:
        """Release 0.1 has no loader of clips, so the frames are given as tensors."""
        arrays = [np.load(row.clips[0].value) for row in rows]
        videos = [primitives.Video(frames=torch.from_numpy(array) / 255) for array in arrays]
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


def source_lacks_videos() -> bool:
    from unirl.data import data_source

    return "video" not in inspect.getsource(data_source)
