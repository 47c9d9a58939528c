"""Build each of UniRL's pipelines around stand-ins for its weights, and read what its model gets.

A function here takes the pipeline's class. `models.py` names the one for each pipeline.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import MagicMock

import numpy as np
import torch
from unirl.types.sampling import ARSamplingParams

from pixelproof import (
    CLIP,
    QWEN2_5_VL,
    Call,
    Processor,
    Returned,
    ReturnedClip,
    RowInput,
    framework,
)
from pixelproof.api.errors import MalformedTensors
from pixelproof.frameworks.unirl.model_surfaces import OMNI_MAX_PIXELS
from pixelproof.frameworks.unirl.requests import (
    drawing,
    given_to,
    qwen_conditions,
    referred_media,
    request_of,
    shard_by_shard,
)
from pixelproof.frameworks.unirl.stand_ins import encoders as weights
from pixelproof.frameworks.unirl.stand_ins.encoders import (
    MODEL,
    TEXT_ENCODER,
    Reached,
    Vae,
    bundle,
    decoded,
)
from pixelproof.processors.chat import decode
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.processors.processor import planes, reading
from pixelproof.processors.qwen import SMALL_QWEN3_5
from pixelproof.simulator.weights import tiny_model

VAE, VISION = "the VAE", "the vision encoder"
ANSWERING = ARSamplingParams()


class Built(NamedTuple):
    pipeline: Any
    request: Callable[[list[RowInput]], Any]
    read: Callable[..., Iterable[Returned]]  # it takes the arguments of the model


def connect(path: str, build: str) -> Call:
    pipeline, request, read = globals()[build](resolve_name(f"unirl.models.{path}"))

    def call(rows: list[RowInput]) -> list[Returned]:
        try:
            with framework():
                pipeline.generate(request(rows))
        except Reached as reached:
            with reading(**vars(reached.given[0])):
                return list(read(*reached.given, **reached.named))
        return []

    return shard_by_shard(call)


def _asking(settings: Any, **options: Any) -> Callable[[list[RowInput]], Any]:
    return partial(request_of, settings=settings, **options)


def _require(what: str, is_there: object) -> None:
    """Check something that the model needs beside the pixels."""
    if not is_there:
        raise MalformedTensors(f"conditions without {what}")


def _first_frames(latents: Iterable[Any]) -> Iterator[Any]:
    return (planes(decoded(each)[:1])[0] for each in latents)


def wan(kind: Any) -> Built:
    clip = {"vision_encoder": weights.clip_encoder, "image_processor": CLIP.load().image_processor}
    parts = bundle(vae=Vae(), uses_clip_vision=True, **clip)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        latents = given.image_latent.latents[:, 4:]  # after the mask of frames
        _require("frames of zeros after the image", not any(decoded(e)[1:].any() for e in latents))
        yield from given_to(VAE, _first_frames(latents), given.text.texts)
        yield from given_to(VISION, planes(given.image_embed.embeds))

    pipeline = kind(bundle=parts, text_embed=TEXT_ENCODER, diffusion=MODEL)
    return Built(pipeline, _asking(drawing()), read)


def wan_from_clip(kind: Any) -> Built:
    def read(given: Any, initial_latents: Any, **_: Any) -> Iterator[Returned]:
        """The schedule adds no noise, so the denoiser starts from the clip."""
        for latents, text in zip(initial_latents, given.text.texts, strict=True):
            clip = ReturnedClip(planes(decoded(latents)))
            yield Returned(None, text=text, clips=[clip], receiver=VAE)

    pipeline = kind(bundle=bundle(vae=Vae()), text_embed=TEXT_ENCODER, diffusion=MODEL)
    return Built(pipeline, _asking(drawing()), read)


def flux(kind: Any) -> Built:
    def latents(tokens: Any, ids: Any) -> Any:
        """Put each token where its position says. It contains 2 x 2 latents."""
        time, down, across = ids.T[:3]
        _require("a time that sets the image's tokens apart from the noise", time.all())
        grid = tokens.new_zeros(tokens.shape[1], down.max() + 1, across.max() + 1)
        grid[:, down, across] = tokens.T
        return torch.nn.functional.pixel_shuffle(grid, 2)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        every = map(latents, given.image_latent, given.image_latent_ids)
        return given_to(VAE, _first_frames(every), given.text.texts)

    pipeline = kind(bundle=bundle(vae=Vae()), text_embed=TEXT_ENCODER, diffusion=MODEL)
    return Built(pipeline, _asking(drawing()), read)


def qwen_edit(kind: Any) -> Built:
    folder, encoder = tempfile.mkdtemp(), weights.Recorder()
    shutil.copytree(QWEN2_5_VL.folder(), Path(folder, "processor"))

    def images_in(inputs: dict[str, Any]) -> list[Any]:
        has_images = inputs.get("pixel_values") is not None
        return QWEN2_5_VL.invert(inputs, ()).pictures if has_images else []

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        yield from given_to(VAE, _first_frames(given.image_latent.latents))
        prompt, negative = encoder.calls[-2:]
        del encoder.calls[:]
        chats = (QWEN2_5_VL.tokens(ids).turns[1].content for ids in prompt["input_ids"])
        texts = [each.partition("<image>")[2] for each in chats]
        yield from given_to("the text encoder", images_in(prompt), texts)
        yield from given_to("the negative prompt", images_in(negative))

    parts = bundle(vae=Vae(), text_encoder=encoder, pretrained_path=folder)
    return Built(kind(bundle=parts, diffusion=MODEL), _asking(drawing(guidance=4)), read)


def _bagel(kind: Any) -> Any:
    """Bagel's own code prepares each image. Its cache of keys and values keeps what it is given."""
    from unirl.models.bagel import rl_ops
    from unirl.models.bagel.vendor.data.data_utils import get_flattened_position_ids_extrapolate
    from unirl.models.bagel.vendor.modeling.bagel.bagel import Bagel

    sizes = {"latent_downsample": 16, "max_latent_size": 64, "vit_max_num_patch_per_side": 70}
    model = MagicMock(vit_patch_size=14, vae2llm=weights.Recorder(), **sizes)
    model.config.llm_config.freeze_und = False
    model.get_flattened_position_ids = get_flattened_position_ids_extrapolate
    model.prepare_vae_images = partial(Bagel.prepare_vae_images, model)
    model.prepare_vit_images = partial(Bagel.prepare_vit_images, model)
    model.forward_cache_update_vae = lambda _, cache, **given: cache | given
    model.forward_cache_update_vit = lambda cache, **given: cache | given
    inferencer = SimpleNamespace(
        init_gen_context=lambda: {"kv_lens": [0], "ropes": [0], "past_key_values": {}},
        update_context_text=lambda text, context: context | {"text": text},
    )
    tokens = dict.fromkeys(("start_of_image", "end_of_image", "bos_token_id", "eos_token_id"), 0)
    parts = bundle(model=model, vae=model.vae2llm, inferencer=inferencer, new_token_ids=tokens)
    parts.tokenizer = QWEN2_5_VL.load().tokenizer
    parts.vae_transform, parts.vit_transform = rl_ops.build_image_transforms()
    pipeline = kind(bundle=parts, diffusion=MODEL)
    pipeline.ar, pipeline.forward_batch_size = MODEL, 10**6
    return pipeline


def bagel_edit(kind: Any) -> Built:
    def seen_by_vit(cache: Any) -> Any:
        """Put each patch where its position says, on a grid that is 70 patches wide."""
        down, across = np.divmod(cache["packed_vit_position_ids"].numpy(), 70)
        cells = torch.zeros(down.max() + 1, across.max() + 1, 14, 14, 3)
        cells[down, across] = cache["packed_vit_tokens"].unflatten(1, (14, 14, 3))
        return planes(cells.permute(4, 0, 2, 1, 3).flatten(3).flatten(1, 2)[None])[0]

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        caches = [each["past_key_values"] for each in given.gen_contexts]
        texts = [each["text"] for each in given.gen_contexts]
        yield from given_to(VAE, (planes(each["padded_images"])[0] for each in caches), texts)
        yield from given_to(VISION, map(seen_by_vit, caches))

    settings = drawing(resolve_name("unirl.models.bagel.pipeline:BagelDiffusionParams"))
    return Built(_bagel(kind), _asking(settings), read)


def bagel_answer(kind: Any) -> Built:
    def read(given: Any, **_: Any) -> Iterator[Returned]:
        images, texts = zip(*given.prompt_splits, strict=True)
        prompts = [decode(each["ids"][1:-1].tolist()) for each in texts]
        return given_to(VISION, (planes(each["image"][None])[0] for each in images), prompts)

    return Built(_bagel(kind), _asking(ANSWERING), read)


def janus(kind: Any) -> Built:
    from transformers import AutoTokenizer
    from unirl.models.janus_pro.chat_template import JanusProChatTemplateStage
    from unirl.models.janus_pro.vendor.models import VLChatProcessor, VLMImageProcessor

    tokenizer = AutoTokenizer.from_pretrained(QWEN2_5_VL.folder())
    tokenizer.add_tokens(["<begin_of_image>", "<end_of_image>"])
    images = VLMImageProcessor(384, image_mean=[0.5] * 3, image_std=[0.5] * 3)
    parts = bundle(processor=VLChatProcessor(images, tokenizer, pad_tag="<|endoftext|>"))
    stage = JanusProChatTemplateStage(parts, max_prompt_length=2048)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        chats = tokenizer.batch_decode(given.prompt.input_ids)
        texts = [each.partition("<end_of_image>\n")[2].rpartition("\n\n")[0] for each in chats]
        return given_to(VISION, planes(given.pixel_values[:, 0]), texts)

    pipeline = kind(bundle=parts, chat_template=stage, ar=MODEL, image_prompt=None, image_ar=None)
    return Built(pipeline, _asking(ANSWERING), read)


def _hunyuan(kind: Any, request: Callable[[list[RowInput]], Any]) -> Built:
    """Its image processor and its tokenizer are code in the checkpoint, and change nothing here."""
    from unirl.models.hunyuan_image3.vit_encode import HunyuanImage3VitEncodeStage

    def preprocess(image: Any) -> Any:
        pixels = torch.from_numpy(np.array(image))
        grid = {
            "spatial_shapes": torch.tensor(pixels.shape[:2]),
            "pixel_attention_mask": torch.ones(pixels.shape[:2]).flatten(),
        }
        return MagicMock(pixels=pixels, vision_encoder_kwargs=grid)

    def seen_by_vit(pixels: Any, shape: Any, mask: Any) -> Any:
        return pixels.flatten(0, 1)[mask[0] == 1].unflatten(0, shape[0].tolist())

    def encode(rows: list[list[Any]], **_: Any) -> tuple[list[Any], ...]:
        return ([row[0].pixels for row in rows],) * 3

    def embed(texts: Any, **_: Any) -> dict[str, Any]:
        fused = SimpleNamespace(input_ids=torch.zeros(len(texts)), texts=texts.texts)
        return {"fused": fused, "tokenizer_output": None}

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        yield from given_to(VAE, given.cond_vae.latents, given.fused.texts)
        vit = given.cond_vit
        yield from given_to(VISION, map(seen_by_vit, vit.embeds, vit.spatial_shapes, vit.attn_mask))

    model = MagicMock(_encode_cond_image=encode)
    model.image_processor.preprocess = preprocess
    parts = bundle(transformer=model, tokenizer=MagicMock())
    pipeline = kind(
        bundle=parts,
        text_embed=SimpleNamespace(embed_for_ar=embed, embed_for_gen_image=embed),
        vit_encode=HunyuanImage3VitEncodeStage(parts),
        **dict.fromkeys(("diffusion", "ar", "vae_decode", "vae_encode"), MODEL),
    )
    return Built(pipeline, request, read)


def hunyuan_edit(kind: Any) -> Built:
    return _hunyuan(kind, _asking(drawing(), task="it2i"))


def hunyuan_answer(kind: Any) -> Built:
    return _hunyuan(kind, _asking(ANSWERING, task="i2t"))


def _qwen(kind: Any, stage: str, processor: Processor, request: Any, **settings: int) -> Built:
    loaded = processor.load()
    parts = bundle(processor=loaded, tokenizer=loaded.tokenizer)
    template = resolve_name(f"{kind.__module__}:{stage}")(parts, **settings)
    pipeline = kind(bundle=parts, chat_template=template, ar=MODEL)
    return Built(pipeline, request, lambda given, **_: qwen_conditions(processor, given))


def qwen_vl(kind: Any) -> Built:
    return _qwen(kind, "QwenVLChatTemplateStage", QWEN2_5_VL, _asking(ANSWERING))


def qwen3_5(kind: Any) -> Built:
    """Follow the conditions on through `replay`, which makes the position ids for training."""
    from unirl.models.qwen3_5.ar import Qwen3_5ARStage
    from unirl.types.segments import TextSegment

    pipeline, request, _ = _qwen(
        kind, "Qwen3_5ChatTemplateStage", SMALL_QWEN3_5, _asking(ANSWERING)
    )
    pipeline.bundle.transformer = model = deepcopy(tiny_model(SMALL_QWEN3_5))
    model.model.forward = lambda **inputs: weights.reach(SimpleNamespace(**inputs))
    stage = Qwen3_5ARStage(model=pipeline.bundle)

    def replay(conditions: Any, **_: Any) -> None:
        answers = [torch.tensor(list(b"Yes."))] * len(conditions.prompt.input_ids)
        stage.replay(conditions, segment=TextSegment.pack(tokens=answers))

    def read(given: Any) -> list[Returned]:
        rows = zip(given.input_ids, given.attention_mask, given.position_ids.unbind(1), strict=True)
        tokens = [SMALL_QWEN3_5.tokens(i, attention_mask=m, position_ids=p) for i, m, p in rows]
        return SMALL_QWEN3_5.read_batch([None] * len(tokens), vars(given), tokens)

    pipeline.ar = SimpleNamespace(autoregress=replay)
    return Built(pipeline, request, read)


def qwen3_omni(kind: Any) -> Built:
    request = _asking(ANSWERING, media_of=referred_media)
    stage = "Qwen3OmniChatTemplateStage"
    return _qwen(kind, stage, QWEN3_OMNI, request, image_max_pixels=OMNI_MAX_PIXELS)
