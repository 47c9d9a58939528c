"""Build each of UniRL's pipelines around stand-in weights, and read what its model gets."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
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
from pixelproof.frameworks.unirl.model_surfaces import OMNI_MAX_PIXELS, VAE, VISION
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

ANSWERING = ARSamplingParams()


def _call(
    pipeline: Any, request: Callable[[list[RowInput]], Any], read: Callable[..., Iterable[Returned]]
) -> Call:
    """Give each request to the pipeline. `read` takes the arguments that reach its model."""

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
    return (planes(decoded(latent)[:1])[0] for latent in latents)


def wan21() -> Call:
    from unirl.models.wan21.pipeline import WAN21Pipeline

    return _wan(WAN21Pipeline)


def wan22() -> Call:
    from unirl.models.wan22.pipeline import WAN22Pipeline

    return _wan(WAN22Pipeline)


def _wan(kind: Any) -> Call:
    clip = {"vision_encoder": weights.clip_encoder, "image_processor": CLIP.load().image_processor}
    parts = bundle(vae=Vae(), uses_clip_vision=True, **clip)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        latents = given.image_latent.latents[:, 4:]  # after the mask of frames
        _require("frames of zeros after the image", not any(decoded(e)[1:].any() for e in latents))
        yield from given_to(VAE, _first_frames(latents), given.text.texts)
        yield from given_to(VISION, planes(given.image_embed.embeds))

    pipeline = kind(bundle=parts, text_embed=TEXT_ENCODER, diffusion=MODEL)
    return _call(pipeline, _asking(drawing()), read)


def wan_v2v() -> Call:
    from unirl.models.wan22_v2v.pipeline import WAN22V2VPipeline

    def read(given: Any, initial_latents: Any, **_: Any) -> Iterator[Returned]:
        """The schedule adds no noise, so the denoiser starts from the clip."""
        for latents, text in zip(initial_latents, given.text.texts, strict=True):
            clip = ReturnedClip(planes(decoded(latents)))
            yield Returned(None, text=text, clips=[clip], receiver=VAE)

    pipeline = WAN22V2VPipeline(bundle=bundle(vae=Vae()), text_embed=TEXT_ENCODER, diffusion=MODEL)
    return _call(pipeline, _asking(drawing()), read)


def flux() -> Call:
    from unirl.models.flux2_klein.pipeline import Flux2KleinPipeline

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

    pipeline = Flux2KleinPipeline(
        bundle=bundle(vae=Vae()), text_embed=TEXT_ENCODER, diffusion=MODEL
    )
    return _call(pipeline, _asking(drawing()), read)


def qwen_edit() -> Call:
    from unirl.models.qwen_image_edit_plus.pipeline import QwenImageEditPlusPipeline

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
        texts = [chat.partition("<image>")[2] for chat in chats]
        yield from given_to("the text encoder", images_in(prompt), texts)
        yield from given_to("the negative prompt", images_in(negative))

    parts = bundle(vae=Vae(), text_encoder=encoder, pretrained_path=folder)
    return _call(
        QwenImageEditPlusPipeline(bundle=parts, diffusion=MODEL), _asking(drawing(guidance=4)), read
    )


def _bagel() -> Any:
    """Bagel's own code prepares each image. Its cache of keys and values keeps what it is given."""
    from unirl.models.bagel import rl_ops
    from unirl.models.bagel.pipeline import BagelPipeline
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
    pipeline = BagelPipeline(bundle=parts, diffusion=MODEL)
    pipeline.ar, pipeline.forward_batch_size = MODEL, 10**6
    return pipeline


def bagel_edit() -> Call:
    from unirl.models.bagel.pipeline import BagelDiffusionParams

    def seen_by_vit(cache: Any) -> Any:
        """Put each patch where its position says, on a grid that is 70 patches wide."""
        down, across = np.divmod(cache["packed_vit_position_ids"].numpy(), 70)
        cells = torch.zeros(down.max() + 1, across.max() + 1, 14, 14, 3)
        cells[down, across] = cache["packed_vit_tokens"].unflatten(1, (14, 14, 3))
        return planes(cells.permute(4, 0, 2, 1, 3).flatten(3).flatten(1, 2)[None])[0]

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        caches = [context["past_key_values"] for context in given.gen_contexts]
        texts = [context["text"] for context in given.gen_contexts]
        yield from given_to(VAE, (planes(cach["padded_images"])[0] for cach in caches), texts)
        yield from given_to(VISION, map(seen_by_vit, caches))

    settings = drawing(BagelDiffusionParams)
    return _call(_bagel(), _asking(settings), read)


def bagel_answer() -> Call:
    def read(given: Any, **_: Any) -> Iterator[Returned]:
        images, texts = zip(*given.prompt_splits, strict=True)
        prompts = [decode(text["ids"][1:-1].tolist()) for text in texts]
        return given_to(VISION, (planes(image["image"][None])[0] for image in images), prompts)

    return _call(_bagel(), _asking(ANSWERING), read)


def janus() -> Call:
    from transformers import AutoTokenizer
    from unirl.models.janus_pro.chat_template import JanusProChatTemplateStage
    from unirl.models.janus_pro.pipeline import JanusProPipeline
    from unirl.models.janus_pro.vendor.models import VLChatProcessor, VLMImageProcessor

    tokenizer = AutoTokenizer.from_pretrained(QWEN2_5_VL.folder())
    tokenizer.add_tokens(["<begin_of_image>", "<end_of_image>"])
    images = VLMImageProcessor(384, image_mean=[0.5] * 3, image_std=[0.5] * 3)
    parts = bundle(processor=VLChatProcessor(images, tokenizer, pad_tag="<|endoftext|>"))
    stage = JanusProChatTemplateStage(parts, max_prompt_length=2048)

    def read(given: Any, **_: Any) -> Iterator[Returned]:
        chats = tokenizer.batch_decode(given.prompt.input_ids)
        texts = [chat.partition("<end_of_image>\n")[2].rpartition("\n\n")[0] for chat in chats]
        return given_to(VISION, planes(given.pixel_values[:, 0]), texts)

    pipeline = JanusProPipeline(
        bundle=parts, chat_template=stage, ar=MODEL, image_prompt=None, image_ar=None
    )
    return _call(pipeline, _asking(ANSWERING), read)


def _hunyuan(request: Callable[[list[RowInput]], Any]) -> Call:
    """Its image processor and its tokenizer are code in the checkpoint, and change nothing here."""
    from unirl.models.hunyuan_image3.pipeline import HunyuanImage3Pipeline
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
    pipeline = HunyuanImage3Pipeline(
        bundle=parts,
        text_embed=SimpleNamespace(embed_for_ar=embed, embed_for_gen_image=embed),
        vit_encode=HunyuanImage3VitEncodeStage(parts),
        **dict.fromkeys(("diffusion", "ar", "vae_decode", "vae_encode"), MODEL),
    )
    return _call(pipeline, request, read)


def hunyuan_edit() -> Call:
    return _hunyuan(_asking(drawing(), task="it2i"))


def hunyuan_answer() -> Call:
    return _hunyuan(_asking(ANSWERING, task="i2t"))


def _qwen(kind: Any, stage: Any, processor: Processor, **settings: int) -> Any:
    loaded = processor.load()
    parts = bundle(processor=loaded, tokenizer=loaded.tokenizer)
    return kind(bundle=parts, chat_template=stage(parts, **settings), ar=MODEL)


def qwen_vl() -> Call:
    from unirl.models.qwen_vl.pipeline import QwenVLChatTemplateStage, QwenVLPipeline

    pipeline = _qwen(QwenVLPipeline, QwenVLChatTemplateStage, QWEN2_5_VL)
    return _call(
        pipeline, _asking(ANSWERING), lambda given, **_: qwen_conditions(QWEN2_5_VL, given)
    )


def qwen3_5() -> Call:
    """Follow the conditions on through `replay`, which makes the position ids for training."""
    from unirl.models.qwen3_5.ar import Qwen3_5ARStage
    from unirl.models.qwen3_5.pipeline import Qwen3_5ChatTemplateStage, Qwen3_5Pipeline
    from unirl.types.segments import TextSegment

    pipeline = _qwen(Qwen3_5Pipeline, Qwen3_5ChatTemplateStage, SMALL_QWEN3_5)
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
    return _call(pipeline, _asking(ANSWERING), read)


def qwen3_omni() -> Call:
    from unirl.models.qwen3_omni.pipeline import Qwen3OmniChatTemplateStage, Qwen3OmniPipeline

    pipeline = _qwen(
        Qwen3OmniPipeline, Qwen3OmniChatTemplateStage, QWEN3_OMNI, image_max_pixels=OMNI_MAX_PIXELS
    )
    request = _asking(ANSWERING, media_of=referred_media)
    return _call(pipeline, request, lambda given, **_: qwen_conditions(QWEN3_OMNI, given))
