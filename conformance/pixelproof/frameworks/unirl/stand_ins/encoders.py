"""The weights of UniRL's models: encoders that lose nothing, and a model that stops the request.

So whatever the denoiser or the language model is given can be turned back into pixels.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

_SPACE, _TIME = 8, 4  # the pixels along a side of one latent, and its frames


class Reached(Exception):
    """A request has got as far as the model."""

    def __init__(self, *given: Any, **named: Any) -> None:
        self.given, self.named = given, named


def reach(*given: Any, **named: Any) -> None:
    raise Reached(*given, **named)


MODEL = SimpleNamespace(diffuse=reach, autoregress=reach)
TEXT_ENCODER = SimpleNamespace(embed=lambda texts: texts)  # of a model that reads no image with it


class Vae(torch.nn.Module):  # type: ignore[misc]
    """It moves the pixels of each block into channels. The first frame is a block of its own."""

    dtype = torch.float32
    # These statistics leave the latents as they are.
    bn = SimpleNamespace(running_mean=torch.zeros(1), running_var=torch.ones(1))
    config = SimpleNamespace(z_dim=1, latents_mean=[0.0], latents_std=[1.0], batch_norm_eps=0)

    def encode(self, pixels: Any) -> Any:
        if pixels.ndim == 4:
            latents = pixel_unshuffle(pixels, _SPACE)
        else:
            frames = pixel_unshuffle(pixels.transpose(1, 2), _SPACE)
            if frames.shape[1] > 1:
                frames = torch.cat([frames[:, :1]] * (_TIME - 1) + [frames], dim=1)
                frames = frames.unflatten(1, (-1, _TIME)).flatten(2, 3)
            latents = frames.transpose(1, 2)
        return SimpleNamespace(latent_dist=SimpleNamespace(mode=lambda: latents))


def decoded(latents: Any) -> Any:
    """Return the frames of one sample's latents, as (frame, colour, y, x)."""
    steps = latents[None] if latents.ndim == 3 else latents.transpose(0, 1)
    frames = pixel_shuffle(steps, _SPACE).unflatten(1, (-1, 3)).flatten(0, 1)
    return frames[_TIME - 1 :] if len(frames) > 1 else frames


def clip_encoder(pixels: Any, **_: Any) -> Any:
    return SimpleNamespace(hidden_states=[pixels] * 2)


class Recorder(torch.nn.Linear):  # type: ignore[misc]
    """A language model that serves as a text encoder. It keeps what each call was given."""

    def __init__(self) -> None:
        super().__init__(1, 1)
        self.calls: list[dict[str, Any]] = []

    def forward(self, input_ids: Any, **inputs: Any) -> Any:
        self.calls.append({"input_ids": input_ids, **inputs})
        return SimpleNamespace(hidden_states=[input_ids[..., None].float()])


def bundle(**parts: Any) -> Any:
    return SimpleNamespace(device="cpu", dtype=torch.float32, **parts)
