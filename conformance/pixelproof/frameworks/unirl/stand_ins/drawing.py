"""The weights of UniRL's models that draw: encoders that return dyes, and a watched transformer."""

import shutil
import tempfile
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from unirl.models.types.bundle import Bundle

from pixelproof import CLIP, QWEN2_5_VL, Returned, ReturnedClip
from pixelproof.api.tensors import Turn
from pixelproof.api.trainer import VAE, row_tagged_in
from pixelproof.frameworks.unirl.receivers import TEXT_ENCODER, VISION
from pixelproof.processors.chat import IMAGE_PAD, PAD, decode
from pixelproof.processors.processor import planes
from pixelproof.simulator.denoising import WATCHER, Denoised, drawn
from pixelproof.simulator.dyes import LEDGER
from pixelproof.simulator.weights import tiny_model

WIDTH = 16  # of a token's embedding
_TIME = 4  # the frames in one step of a clip's latents


class Weights(torch.nn.Module):  # type: ignore[misc]
    """A module with one parameter, by which UniRL finds its type and device."""

    dtype = torch.float32

    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(2))


class Block(Weights):
    """A layer that changes nothing, and still has a gradient. FSDP shards it."""

    def forward(self, values: Any) -> Any:
        return values + self.weight.sum()


class Vae(Weights):
    bn = SimpleNamespace(running_mean=torch.zeros(1), running_var=torch.ones(1))

    def __init__(self, channels: int = 16, *, scale: int = 8, takes_clips: bool = False) -> None:
        super().__init__()
        self._scale, self._takes_clips = scale, takes_clips
        self.config = SimpleNamespace(  # these statistics leave the latents as they are
            z_dim=channels,
            latents_mean=[0.0] * channels,
            latents_std=[1.0] * channels,
            batch_norm_eps=0,
        )

    def encode(self, pixels: Any) -> Any:
        latents = torch.stack([self.dye(sample) for sample in pixels])
        return SimpleNamespace(latent_dist=SimpleNamespace(mode=lambda: latents))

    def dye(self, pixels: Any) -> Any:
        """Take an image or a clip, colours first. Zeros fill up the frames after an image."""
        *count, height, width = pixels.shape[1:]
        frames = pixels.transpose(0, 1) if count else pixels[None]
        if self._takes_clips:
            given = Returned(None, clips=[ReturnedClip(planes(frames))], receiver=VAE)
        else:
            given = Returned(None, planes(frames if frames[1:].any() else frames[:1]), receiver=VAE)
        steps = [(frames + _TIME - 1) // _TIME for frames in count]
        sides = height // self._scale, width // self._scale
        return LEDGER.encode(given, self.config.z_dim, *steps, *sides)

    def decode(self, latents: Any, return_dict: bool = True, **_: Any) -> Any:
        *steps, height, width = latents.shape[2:]
        size = width * self._scale, height * self._scale
        count = (steps[0] - 1) * _TIME + 1 if steps else 1
        levels = torch.tensor(np.array([drawn(sample, size, count) for sample in latents]))
        pixels = (levels.movedim(-1, 1) + 0.25) / 127.5 - 1  # the same level, if cut or if rounded
        pixels = pixels if steps else pixels[:, :, 0]
        return pixels if return_dict else (pixels,)


def prompt_dye(ids: Any, width: int = WIDTH) -> Any:
    """Return the embedding of a prompt's first token, which stands for the whole."""
    text = decode(token for token in ids.tolist() if 0 < token < PAD)
    return LEDGER.encode(Returned(row_tagged_in(text), text=text), 1, width)[0]


class TextEncoder(Weights):
    def forward(self, input_ids: Any, attention_mask: Any, **_: Any) -> Any:
        states = torch.zeros(*input_ids.shape, WIDTH)
        for own, ids, mask in zip(states, input_ids, attention_mask.bool(), strict=True):
            own[mask.int().argmax()] = prompt_dye(ids[mask])
        return SimpleNamespace(hidden_states=[states], last_hidden_state=states)


class QwenTextEncoder(Weights):
    """Qwen2.5-VL, which reads the image too. Transformers' own model numbers the tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.model = deepcopy(tiny_model(QWEN2_5_VL).model)
        self.model.language_model.rotary_emb.register_forward_pre_hook(self._keep_positions)

    def _keep_positions(self, _: Any, given: Any) -> None:
        self._positions = given[1]

    def forward(self, input_ids: Any, attention_mask: Any, **inputs: Any) -> Any:
        self.model(input_ids=input_ids, attention_mask=attention_mask, **inputs)
        positions = self._positions.expand(3, *input_ids.shape).unbind(1)
        tokens = [
            QWEN2_5_VL.tokens(ids, attention_mask=mask, position_ids=own)
            for ids, mask, own in zip(input_ids, attention_mask, positions, strict=True)
        ]
        rows = QWEN2_5_VL.read_batch([None] * len(tokens), inputs, tokens)
        states = torch.zeros(*input_ids.shape, WIDTH)
        for own, ids, row in zip(states, input_ids, rows, strict=True):
            if count := int((ids == IMAGE_PAD).sum()):
                own[ids == IMAGE_PAD] = LEDGER.encode(_as_the_row_has_it(row), count, WIDTH)
        return SimpleNamespace(hidden_states=[states])


def _as_the_row_has_it(row: Returned) -> Returned:
    """Leave out the pipeline's own template. A negative prompt has only the row's image."""
    assert row.tensors
    assert row.tensors.tokens
    asked = (turn.content for turn in row.tensors.tokens.turns if turn.role == "user")
    text = "".join(asked).removeprefix("Picture 1: ")
    tokens = row.tensors.tokens._replace(turns=(Turn("user", text),))
    number = row_tagged_in(text)
    tensors = None if number is None else row.tensors._replace(tokens=tokens)
    return row._replace(id=number, tensors=tensors, receiver=TEXT_ENCODER)


def _clip_encoder(pixels: Any, **_: Any) -> Any:
    given = (Returned(None, [image], receiver=VISION) for image in planes(pixels))
    states = torch.stack([LEDGER.encode(row, 257, WIDTH) for row in given])
    return SimpleNamespace(hidden_states=[states, -states])  # WAN takes the last but one


class Transformer(torch.nn.Module):  # type: ignore[misc]
    """Stands for any transformer of Diffusers."""

    def __init__(self, in_channels: int, out_channels: int | None = None) -> None:
        super().__init__()
        self.config, self.block = SimpleNamespace(in_channels=in_channels), Block()
        self._out_channels = out_channels

    def forward(self, hidden_states: Any, **given: Any) -> tuple[Any]:
        batched = [value for value in given.values() if torch.is_tensor(value) and value.ndim > 1]
        samples = [
            Denoised(latents, [tensor[at] for tensor in batched], _image_grid(given, at))
            for at, latents in enumerate(hidden_states)
        ]
        speeds = self.block(WATCHER.speeds(samples))
        like = hidden_states[:, : self._out_channels]
        return (speeds.view(-1, *[1] * (like.ndim - 1)).expand_as(like).clone(),)


def _image_grid(given: dict[str, Any], at: int) -> tuple[int, int] | None:
    """Return the grid on which the positions put the tokens after the noise's."""
    if "img_shapes" in given:
        _, height, width = given["img_shapes"][at][-1]
        return height, width
    if "img_ids" not in given:
        return None
    time, down, across = given["img_ids"][at].T[:3]
    places = torch.stack([down, across], dim=1)[time > 0]  # the noise has the time 0
    height, width = (int(places[:, axis].max()) + 1 if len(places) else 0 for axis in (0, 1))
    in_order = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    return (height, width) if torch.equal(places.long(), in_order) else (0, 0)


class Checkpoint(Bundle):  # type: ignore[misc]
    """A bundle with these parts."""

    def __init__(self, **parts: Any) -> None:
        super().__init__()
        self.device, self.dtype = torch.device("cpu"), torch.float32
        self.tokenizer, self.text_encoder = QWEN2_5_VL.load().tokenizer, TextEncoder()
        self.pretrained_path = QWEN2_5_VL.folder()
        for name, part in parts.items():
            setattr(self, name, part)


class Flux(Checkpoint):
    def __init__(self) -> None:
        super().__init__(transformer=Transformer(128), vae=Vae(32))


class _QwenVae(Vae):
    def decode(self, latents: Any, return_dict: bool = True, **_: Any) -> Any:
        pixels = super().decode(latents)
        return SimpleNamespace(sample=pixels) if return_dict else (pixels,)


class QwenImageEdit(Checkpoint):
    def __init__(self) -> None:
        folder = tempfile.mkdtemp()
        shutil.copytree(QWEN2_5_VL.folder(), Path(folder, "processor"))
        super().__init__(
            transformer=Transformer(64),
            vae=_QwenVae(),
            text_encoder=QwenTextEncoder(),
            pretrained_path=folder,
        )


class Wan21(Checkpoint):
    def __init__(self) -> None:
        super().__init__(
            transformer=Transformer(36, 16),
            vae=Vae(),
            uses_clip_vision=True,
            vision_encoder=_clip_encoder,
            image_processor=CLIP.load().image_processor,
        )


class Wan22(Wan21):
    def __init__(self) -> None:
        from unirl.models.wan22.bundle import WanDualTransformer

        super().__init__()
        self.transformer = WanDualTransformer(Transformer(36, 16), Transformer(36, 16))
        self.boundary_ratio, self.guidance_scale_2, self.num_train_timesteps = 0.875, None, 1000


class Wan22FromClips(Wan22):
    def __init__(self) -> None:
        super().__init__()
        self.vae = Vae(takes_clips=True)
