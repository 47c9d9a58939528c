"""Bagel's weights. Its model is UniRL's own with one layer. Its cache has what a sample sees."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from unirl.models.bagel import bundle as bagel
from unirl.models.bagel.rl_ops import build_image_transforms

from pixelproof import QWEN2_5_VL, Returned
from pixelproof.frameworks.unirl.receivers import VISION
from pixelproof.frameworks.unirl.stand_ins.drawing import Block, Vae, Weights, prompt_dye
from pixelproof.processors.chat import PAD, TURN_END, TURN_START, VISION_END, VISION_START
from pixelproof.processors.processor import planes
from pixelproof.simulator.denoising import WATCHER, Denoised
from pixelproof.simulator.dyes import LEDGER

_WIDTH = 64  # that of a patch of latents, so that the projections can leave it as it is
_PATCH, _PATCHES_ACROSS = 14, 70
_TOKENS = {
    "bos_token_id": TURN_START,
    "eos_token_id": TURN_END,
    "start_of_image": VISION_START,
    "end_of_image": VISION_END,
}
# What went into the model for each token, by the token's values in a cache. Ranks share caches.
_EMBEDDINGS: dict[bytes, Any] = {}


class _Vae(Vae):
    reg, scale_factor, shift_factor = SimpleNamespace(chunk_dim=1), 1, 0

    def encoder(self, pixels: Any) -> Any:
        means = self.encode(pixels).latent_dist.mode()
        return torch.cat([means, torch.zeros_like(means)], dim=1)


class _VisionEncoder(Weights):
    def forward(
        self, packed_pixel_values: Any, packed_flattened_position_ids: Any, **_: Any
    ) -> Any:
        """Put each patch where its position says."""
        down, across = np.divmod(packed_flattened_position_ids.numpy(), _PATCHES_ACROSS)
        cells = torch.zeros(down.max() + 1, across.max() + 1, _PATCH, _PATCH, 3)
        cells[down, across] = packed_pixel_values.unflatten(1, (_PATCH, _PATCH, 3))
        image = planes(cells.permute(4, 0, 2, 1, 3).flatten(3).flatten(1, 2)[None])
        return LEDGER.encode(Returned(None, image, receiver=VISION), len(down), _WIDTH)


def _model() -> Any:
    sizes = {"hidden_size": _WIDTH, "intermediate_size": 8, "num_attention_heads": 1}
    text = bagel.Qwen2Config(
        **sizes,
        vocab_size=len(QWEN2_5_VL.load().tokenizer),
        pad_token_id=PAD,
        num_hidden_layers=1,
        num_key_value_heads=1,
        qk_norm=True,
        layer_module=bagel.BAGEL_FSDP_BLOCK_CLASS,
        tie_word_embeddings=False,
    )
    config = bagel.BagelConfig(
        llm_config=text,
        vit_config=bagel.SiglipVisionConfig(**sizes, patch_size=_PATCH),
        vae_config=SimpleNamespace(downsample=8, z_channels=16),
        max_latent_size=64,
    )
    torch.manual_seed(0)
    model = bagel.Bagel(bagel.Qwen2ForCausalLM(text), _VisionEncoder(), config)
    # These weights leave a dye as it is.
    model.vae2llm, model.llm2vae, model.connector = Block(), Block(), Block()
    model.eval().requires_grad_(False).language_model.model.layers.requires_grad_(True)
    inner = model.language_model.model
    for part in inner.layers, inner.norm, inner.norm_moe_gen:
        part.bfloat16()
    for added in model.time_embedder, model.latent_pos_embed, model.vit_pos_embed:
        for weight in added.parameters():
            weight.zero_()
    return model


class Bagel(bagel.BagelBundle):  # type: ignore[misc]
    def __init__(self) -> None:
        model, vae = _model(), _Vae()
        vae_transform, vit_transform = build_image_transforms()
        shared = {
            "model": model,
            "tokenizer": QWEN2_5_VL.load().tokenizer,
            "new_token_ids": _TOKENS,
            "vae_transform": vae_transform,
            "vit_transform": vit_transform,
        }
        super().__init__(
            **shared,
            vae=vae,
            inferencer=bagel.InterleaveInferencer(vae_model=vae, **shared),
            dtype=torch.float32,
            vae_dtype=torch.float32,
            device=torch.device("cpu"),
            pretrained_path="",
            latent_patch_size=2,
            latent_channels=16,
            latent_downsample=16,
        )
        self.answered: list[Any] = []  # the context of each sample that began an answer
        language_model = model.language_model.model
        language_model.embed_tokens.register_forward_hook(_with_prompt_dye)
        language_model.forward = partial(self._watched, language_model.forward)

    def forget(self) -> None:
        self.answered.clear()
        _EMBEDDINGS.clear()

    def _watched(self, forward: Any, packed_query_sequence: Any, **given: Any) -> Any:
        """Run the layer in bfloat16 as on a GPU, and keep the dyes in float32 beside its cache."""
        queries, lengths = packed_query_sequence, given["query_lens"].tolist()
        with torch.autocast("cpu", torch.bfloat16):
            output = forward(packed_query_sequence=queries.bfloat16(), **given)
        output.packed_query_sequence = output.packed_query_sequence.float()
        cache = output.past_key_values.value_cache[0]
        keys = [] if cache is None else list(map(bytes, cache.detach().float().numpy()))
        if given["update_past_key_values"]:
            new = (keys[at] for at in given["packed_query_indexes"].tolist())
            _EMBEDDINGS.update(zip(new, queries.detach().numpy(), strict=True))
            self.answered += [[_embeddings_of(keys)]] if lengths == [1] else []
            return output
        contexts = _embeddings_of(keys).split(given["key_values_lens"].tolist())
        pairs = zip(queries.split(lengths), contexts, strict=True)
        speeds = WATCHER.speeds([Denoised(latents, [context]) for latents, context in pairs])
        speeds = speeds.repeat_interleave(torch.tensor(lengths))[:, None]
        output.packed_query_sequence = 0 * output.packed_query_sequence + speeds
        return output


def _embeddings_of(keys: list[bytes]) -> Any:
    unknown = np.zeros(_WIDTH, np.float32)
    return torch.tensor(np.array([_EMBEDDINGS.get(key, unknown) for key in keys]))


def _with_prompt_dye(_: Any, given: tuple[Any], embeddings: Any) -> Any:
    [ids] = given
    if len(ids) < 2 or ids[0] != TURN_START:
        return embeddings
    return torch.cat([prompt_dye(ids, _WIDTH)[None], embeddings[1:]])
