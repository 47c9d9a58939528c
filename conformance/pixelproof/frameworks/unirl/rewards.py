"""What UniRL gives a reward: each sample's condition, and the image or clip that it generated.

A row's first sample "generates" the negative of its condition, and its second the condition itself.
The report undoes that, so a sample that is given anything else shows.
"""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from unirl.reward.remote import RemoteRewardBackend, RemoteRewardSpec
from unirl.reward.service import RewardService
from unirl.types.primitives import Image, Video

from pixelproof import Call, Returned, ReturnedClip, RowInput, framework
from pixelproof.frameworks.unirl.receivers import CONDITION, DRAWN_CLIP, DRAWN_IMAGE, SAMPLES
from pixelproof.frameworks.unirl.requests import drawing, request_of, shard_by_shard
from pixelproof.frameworks.unirl.stand_ins.reward_service import Keeper, remote_service
from pixelproof.worker.observe import open_image


def _is_negative(sample: int) -> bool:
    return sample % SAMPLES == 0


def _generated(request: Any, kind: str) -> Any:
    def drawn(sample: int, item: Any) -> Any:
        levels = item.pixels if kind == "image" else item.frames
        levels = (255 - levels * 255) / 255 if _is_negative(sample) else levels
        return Image(levels) if kind == "image" else Video(frames=levels)

    given = request.conditioning()[1]
    media = type(given).from_list([drawn(*pair) for pair in enumerate(given.to_list())])
    return request.with_filled_frontier(primitives={kind: media})


def _seen(sample: int, text: str, media: Any, *, is_generated: bool) -> Returned:
    """Report an image, or a list of frames."""

    def restored(image: Any) -> Any:
        return 255 - np.asarray(image) if is_generated and _is_negative(sample) else image

    if isinstance(media, list):
        row, name = Returned(None, clips=[ReturnedClip(list(map(restored, media)))]), DRAWN_CLIP
    else:
        row, name = Returned(None, [restored(media)]), DRAWN_IMAGE
    return row._replace(text=text, receiver=name if is_generated else CONDITION)


def _local(sample: Any, kind: str) -> Iterator[Returned]:
    backend = Keeper(kind)
    with framework():
        RewardService(backend=backend).score_and_attach(sample)
        request, texts = backend.request, backend.prompts(backend.request)
        conditions = request.conditioning[kind].to_list()
        if kind == "image":
            conditions, generated = [condition.to_pil() for condition in conditions], request.images
        else:
            conditions = [condition.to_pils() for condition in conditions]
            generated = [Video(frames=video.transpose(0, 1)).to_pils() for video in request.videos]
    for at, (text, condition, drawn) in enumerate(zip(texts, conditions, generated, strict=False)):
        yield _seen(at, text, condition, is_generated=False)
        yield _seen(at, text, drawn, is_generated=True)


def _remote(sample: Any, kind: str) -> Iterator[Returned]:
    settings = RemoteRewardSpec(
        base_url="http://127.0.0.1", required_rewards=("score",), input_kind=kind
    )
    with remote_service() as received, framework():
        backend = RemoteRewardBackend(config=settings, base_device="cpu")
        RewardService(backend=backend).score_and_attach(sample)
    for at, history in enumerate(request["history"] for request in received):
        for turn in history:
            content = base64.b64decode(turn[f"{kind}_b64"])
            media = open_image(content) if kind == "image" else list(np.load(io.BytesIO(content)))
            yield _seen(at, turn["text"], media, is_generated=turn is history[-1])


def local() -> Call:
    return _call(_local)


def remote() -> Call:
    return _call(_remote)


def _call(score: Callable[[Any, str], Iterator[Returned]]) -> Call:
    def call(rows: list[RowInput]) -> Iterator[Returned]:
        kind = "video" if rows[0].clips else "image"
        sample = _generated(request_of(rows, drawing()), kind)
        return score(sample, kind)

    return shard_by_shard(call)
