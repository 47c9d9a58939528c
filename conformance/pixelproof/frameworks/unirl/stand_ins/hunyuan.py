"""Hunyuan's checkpoint. Its model, tokenizer and image processor are code in it, not in UniRL."""

import sys
from collections.abc import Iterator
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from diffusers.utils import BaseOutput
from torch.nn.utils.rnn import pad_sequence

from pixelproof import Returned
from pixelproof.api.trainer import VAE
from pixelproof.frameworks.unirl.receivers import VISION
from pixelproof.frameworks.unirl.stand_ins.drawing import (
    WIDTH,
    Block,
    Checkpoint,
    Vae,
    prompt_dye,
)
from pixelproof.simulator.denoising import WATCHER, Denoised
from pixelproof.simulator.dyes import LEDGER

_LATENT, _SEEN, _TIMESTEP, _DRAWN = range(256, 260)  # the tokens that are no text
_SCALE = 16  # the pixels along a side of one latent
_MOST_SIDE = 12  # of an image's grid of tokens


def build_batch_2d_rope(image_infos: list[Any], seq_len: int, n_elem: int, **_: Any) -> Any:
    return torch.zeros(2, len(image_infos), seq_len, n_elem).unbind()


class HunyuanStaticCache(SimpleNamespace):
    """It keeps each sample's `contexts` from the first step."""


class _ImageProcessor:
    def preprocess(self, image: Any) -> Any:
        """Leave the image as it is, with each pixel as a patch."""
        pixels = torch.from_numpy(np.array(image))
        height, width = (min(side // _SCALE + 1, _MOST_SIDE) for side in pixels.shape[:2])
        return SimpleNamespace(
            pixels=pixels,
            grid=(height, width),
            vision_image_info=SimpleNamespace(image_tensor=pixels.flatten(0, 1)[None]),
            vision_encoder_kwargs={
                "spatial_shapes": torch.tensor(pixels.shape[:2]),
                "pixel_attention_mask": torch.ones(prod(pixels.shape[:2])),
            },
        )

    def build_image_info(self, size: str) -> Any:
        height, width = (int(side) // _SCALE for side in size.split("x"))
        return SimpleNamespace(token_height=height, token_width=width)


class _Tokenizer:
    special_token_map: dict[str, int] = {}  # noqa: RUF012
    eos_token_id = 0

    def apply_chat_template(
        self,
        batch_prompt: list[str],
        batch_cond_image_info: list[list[Any]],
        batch_gen_image_info: list[Any] | None,
        cfg_factor: int,
        **_: Any,
    ) -> dict[str, Any]:
        canvases = batch_gen_image_info or [None] * len(batch_prompt)
        rows = list(zip(batch_prompt, batch_cond_image_info, canvases, strict=True))
        rows += [("", images, canvas) for _, images, canvas in rows] * (cfg_factor - 1)
        sequences = [torch.tensor(list(_tokens(*row))) for row in rows]
        tokens = pad_sequence(sequences, batch_first=True)
        output = BaseOutput(
            tokens=tokens,
            real_pos=torch.tensor([[len(sequence)] for sequence in sequences]),
            cond_vae_image_mask=tokens == _LATENT,
            cond_vit_image_mask=tokens == _SEEN,
            gen_image_mask=tokens == _DRAWN,
            gen_timestep_scatter_index=(tokens == _TIMESTEP).int().argmax(dim=1, keepdim=True),
        )
        return {"output": output, "sections": rows}


def _tokens(prompt: str, images: list[Any], canvas: Any) -> Iterator[int]:
    for image in images:
        yield from [_LATENT] * prod(image.grid) + [_SEEN]
    yield from prompt.encode()
    if canvas:
        yield from [_TIMESTEP] + [_DRAWN] * (canvas.token_height * canvas.token_width)


class _Model(torch.nn.Module):  # type: ignore[misc]
    config = SimpleNamespace(image_base_size=1024, attention_head_dim=2, rope_theta=1.0)
    generation_config = SimpleNamespace(sequence_template="instruct", drop_think=False)
    image_processor, _tokenizer = _ImageProcessor(), _Tokenizer()

    def __init__(self) -> None:
        super().__init__()
        self.model, self.cached_rope = torch.nn.ModuleDict({"wte": Block()}), SimpleNamespace()
        self.answered: list[list[Any]] = []  # the context of each sample that began an answer

    def _encode_cond_image(self, rows: list[list[Any]], **_: Any) -> tuple[list[Any], ...]:
        def latents(image: Any) -> Any:
            given = Returned(None, [image.pixels.numpy()], receiver=VAE)
            return LEDGER.encode(given, 32, *image.grid)[None]

        patches = [image.vision_image_info.image_tensor for [image] in rows]
        return [latents(image) for [image] in rows], [torch.zeros(1)] * len(rows), patches

    def build_batch_rope_image_info(self, output: Any, sections: list[Any]) -> list[Any]:
        return sections

    def _prepare_attention_mask_for_generation(self, ids: Any, *_: Any, **__: Any) -> Any:
        count, length = ids.shape
        return torch.ones(count, 1, length, length, dtype=torch.bool).tril()

    def prepare_inputs_for_generation(self, input_ids: Any, **given: Any) -> dict[str, Any]:
        return {"input_ids": input_ids, **given}

    def _update_model_kwargs_for_generation(self, output: Any, given: Any) -> dict[str, Any]:
        return {**given, "past_key_values": output.past_key_values}

    def forward(self, *, first_step: bool, past_key_values: Any, mode: str, **given: Any) -> Any:
        cache, ids = past_key_values or HunyuanStaticCache(), given["input_ids"]
        if first_step:
            cache.contexts = [list(_context(given, at)) for at in range(len(ids))]
        if mode == "gen_text":
            self.answered += cache.contexts if first_step else []
            return SimpleNamespace(logits=torch.zeros(*ids.shape, 1), past_key_values=cache)
        pairs = zip(given["images"], cache.contexts, strict=True)
        speeds = self.model["wte"](WATCHER.speeds([Denoised(*pair) for pair in pairs]))
        speeds = speeds.view(-1, 1, 1, 1).expand_as(given["images"])
        return SimpleNamespace(diffusion_prediction=speeds, past_key_values=cache)


def _context(given: dict[str, Any], at: int) -> Iterator[Any]:
    """Yield the embeddings of one sample. Only an image whose mask marks its tokens gets in."""
    ids = given["input_ids"][at]
    yield prompt_dye(ids)
    if given["cond_vae_images"] and torch.equal(given["cond_vae_image_mask"][at], ids == _LATENT):
        latents = given["cond_vae_images"][at]
        if prod(latents.shape[-2:]) != (ids == _LATENT).sum():
            raise RuntimeError("an image's latents do not fit its tokens")
        yield latents
    if given["cond_vit_images"] and torch.equal(given["cond_vit_image_mask"][at], ids == _SEEN):
        grids = given["cond_vit_image_kwargs"]
        patches = given["cond_vit_images"][at][0, grids["attention_mask"][at][0] == 1]
        image = patches.unflatten(0, grids["spatial_shapes"][at][0].tolist()).numpy()
        yield LEDGER.encode(Returned(None, [image], receiver=VISION), 1, WIDTH)


class Hunyuan(Checkpoint):
    def __init__(self) -> None:
        sys.modules["transformers_modules.hunyuan"] = sys.modules[__name__]
        super().__init__(transformer=_Model(), vae=Vae(32, scale=_SCALE))
        self.answered = self.transformer.answered

    def forget(self) -> None:
        self.answered.clear()
