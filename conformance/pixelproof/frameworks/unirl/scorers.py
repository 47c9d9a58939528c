"""Give a request to one of UniRL's built-in scorers, and read what its model gets.

Each row "generates" its own image or clip, from a source that is the negative of that. It is scored
alone, so that all which the model gets is its own, and then among its batch mates.
"""

import re
from collections.abc import Iterator
from dataclasses import fields
from importlib import import_module
from typing import Any
from zlib import crc32

from unirl.reward.service import RewardService
from unirl.types.primitives import Image, Texts, Video
from unirl.types.sample import Part, Sample

from pixelproof import Call, Returned, ReturnedClip, RowInput, framework
from pixelproof.frameworks.unirl.receivers import SCORED, SOURCE
from pixelproof.frameworks.unirl.requests import decoded_media, drawing, shard_by_shard
from pixelproof.frameworks.unirl.stand_ins import scorer_models as models


def _settings(module: str) -> dict[str, Any]:
    """Return where a scorer finds its weights, and the scorers that it is made of."""
    match module:
        case "hpsv2" | "hpsv3pp":
            return dict.fromkeys(("checkpoint_path", "config_path"), models.empty_checkpoint())
        case "geneval2":
            return {"model_name": models.qwen3_vl()}
        case "videoalign":  # in bfloat16, a batch mate's padding would move a score
            return {"checkpoint_path": models.video_align(), "batch_size": 1}
        case "imagebind":
            return {"mode": "text_video"}
        case "video":
            return {"inner_model_name": "hpsv3"}
        case "per_domain":
            even, odd = _built("hpsv3", "HPSv3RewardScorer"), _built("hpsv2", "HPSv2RewardScorer")
            return {"scorers": {"0": even, "1": odd}}
        case "t2av_composite":
            inner = _built("video_pickscore", "VideoPickScoreScorer", frame_selection="middle")
            return {"scorers": {"only": inner}, "weights": {"only": 1}}
    return dict.fromkeys(("model_id", "processor_id"), models.clip())


def _built(module: str, kind: str, **others: Any) -> Any:
    code = import_module(f"unirl.reward.local.{module}")
    spec = getattr(code, re.sub("(Reward)?Scorer$", "Spec", kind), None) or code.ImageRewardSpec
    settings = {
        "batch_size": 2,
        **_settings(module),
        **others,
    }  # so that three rows take two batches
    own = {field.name: settings[field.name] for field in fields(spec) if field.name in settings}
    return getattr(code, kind)(config=spec(**own), base_device="cpu")


def _prompt(row: RowInput) -> str:
    """Rows with one text share it. OCR's score depends on the length of the quoted part."""
    number = crc32(row.text.encode(errors="replace")) % 1000
    return f'A sign "{models.LETTERS}{"x" * (number % 8)}" at number {number:03}'


def _scores(service: Any, rows: list[RowInput]) -> list[float]:
    generated = decoded_media(rows)
    [(kind, media)] = generated.items()
    negatives = [
        Image(1 - item.pixels) if kind == "image" else Video(frames=1 - item.frames)
        for item in media.to_list()
    ]
    prompts = list(map(_prompt, rows))
    metadata = [{"vqa_list": [[_prompt(row), "Yes"]], "domain": row.id % 2} for row in rows]
    with framework():
        names, texts = [f"row{row.id}" for row in rows], {"text": Texts(texts=prompts)}
        root = Part.input(names, primitives=texts, metadata=metadata)
        request = Sample.request(root, root.input_child({kind: type(media).from_list(negatives)}))
        request = request.fork(1, sampling_params=drawing())
        scored = service.score_and_attach(request.with_filled_frontier(primitives=generated))
    return list(scored.parts[-1].rewards.tolist())


def _letters(text: str) -> str:
    """Keep what a tokenizer leaves of a text."""
    return re.sub(r"\W", "", text).lower()


def _seen(row: RowInput, given: models.Given, receivers: tuple[str, ...]) -> Iterator[Returned]:
    """Report what the model got of one row. Our prompt stands for the row's text."""
    strange = (text for text in given.texts if _letters(_prompt(row)) not in _letters(text))
    text, share = next(strange, row.text), len(given.images) // len(receivers)
    for at, receiver in enumerate(receivers):
        images = given.images[at * share : (at + 1) * share]
        images = [255 - image for image in images] if receiver == SOURCE else images
        seen = Returned(row.id, text=text, receiver=receiver)
        yield (
            seen._replace(clips=[ReturnedClip(images)])
            if row.clips
            else seen._replace(images=images)
        )


def call_of(module: str, kind: str) -> Call:
    models.install()
    service = RewardService(backend=_built(module, kind))
    receivers = (SCORED, SOURCE) if module == "video_clip_delta" else (SCORED,)

    def call(rows: list[RowInput]) -> Iterator[Returned]:
        for row, among_others in zip(rows, _scores(service, rows), strict=True):
            with models.recording() as given:
                [alone] = _scores(service, [row])
            for seen in _seen(row, given, receivers):
                yield seen._replace(scores=(alone, among_others))

    return shard_by_shard(call)
