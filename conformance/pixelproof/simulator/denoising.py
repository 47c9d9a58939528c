"""Watch a model that draws: at each pass, which encodings each sample has. No layout is known here.

The model "draws" the image whose latents it was given, so that a reward can tell whose it gets.
"""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from pixelproof.api.observation import Pixels, Returned
from pixelproof.api.scenario import Size
from pixelproof.api.trainer import SHARED_TAG, VAE, Stage, Visit
from pixelproof.simulator.dyes import LEDGER, Dye
from pixelproof.simulator.events import report

REPLAYED_STEPS = 2  # of each sample, in an update


class Denoised(NamedTuple):
    """What one sample has in one pass."""

    latents: Any  # those that are being denoised, and whatever is joined to them
    others: Sequence[Any]
    grid: tuple[int, int] | None = None  # of its image's tokens, if the model is told one


class Watcher:
    def start(self, encoders: Sequence[str]) -> None:
        """`encoders` each get every image."""
        self._encoders = encoders
        self._row_by_noise: dict[int, int] = {}
        self._reported: set[object] = set()
        self._trained: Counter[object] = Counter()

    def speeds(self, samples: Sequence[Denoised]) -> Any:
        """Report a pass, and return for each sample the speed that leads to its picture."""
        found = [LEDGER.found_in([sample.latents, *sample.others]) for sample in samples]
        # A sample is known by its noise, also in a pass with the negative prompt, or in a replay.
        noises = [hash(LEDGER.without_dyes(sample.latents)) for sample in samples]
        for noise, dyes in zip(noises, found, strict=True):
            for row in _rows_named(dyes):
                self._row_by_noise.setdefault(noise, row)
        for sample, noise, dyes in zip(samples, noises, found, strict=True):
            if noise in self._row_by_noise:
                self._report(self._row_by_noise[noise], dyes, sample.grid)
        return torch.tensor([-float(_number_of(dyes)) for dyes in found])

    def _report(self, row: int, dyes: dict[Dye, int], grid: tuple[int, int] | None) -> None:
        stage: Stage = "update" if torch.is_grad_enabled() else "forward"
        visit = Visit(stage, rank=int(os.environ.get("RANK", 0)))
        for other in _rows_named(dyes) - {row}:
            text = f"the prompt of row {other}"
            report(
                Returned(row, text=text, visit=visit._replace(stage="forward", sees_images=False))
            )
        if stage == "update" and _rows_named(dyes):
            # Rows that share their prompt are told apart by their images.
            latents = tuple(d for d in dyes if d.given.receiver == VAE and row == SHARED_TAG)
            self._trained[row, visit.rank, latents] += 1
            if self._trained[row, visit.rank, latents] % REPLAYED_STEPS == 0:
                report(with_inputs(Returned(row, visit=visit._replace(sees_images=False)), latents))
        for encoder in self._encoders:
            own = tuple(dye for dye in dyes if dye.given.receiver == encoder)
            misplaced = sum(dye.size if _is_on_other(grid, dye) else dyes[dye] for dye in own)
            key = stage, row, encoder, own, misplaced
            if key not in self._reported:  # its pixels are compared only once
                self._reported.add(key)
                seen = Returned(row, receiver=encoder, visit=visit._replace(misplaced=misplaced))
                report(with_inputs(seen, own))


def with_inputs(row: Returned, dyes: Sequence[Dye]) -> Returned:
    """Give a row what an encoder was given for these dyes."""
    return row._replace(
        images=[image for dye in dyes for image in dye.given.images],
        clips=[clip for dye in dyes for clip in dye.given.clips],
        tensors=dyes[0].given.tensors if len(dyes) == 1 else None,
    )


def _rows_named(dyes: dict[Dye, int]) -> set[int]:
    return {dye.given.id for dye in dyes if dye.given.id is not None}


def _is_on_other(grid: tuple[int, int] | None, dye: Dye) -> bool:
    patches = dye.shape[-2] // 2, dye.shape[-1] // 2
    return dye.given.receiver == VAE and grid not in (None, patches)


def _number_of(dyes: dict[Dye, int]) -> int:
    return next((dye.number + 1 for dye in dyes if dye.given.receiver == VAE), 0)


def drawn(latents: Any, size: Size, count: int) -> list[Pixels]:
    """Return the frames that one sample's last latents stand for. Each is shifted by its number."""
    number = _number_of(LEDGER.found_in([latents])) or round(float(latents.nan_to_num().mean()))
    given = LEDGER.dyes[number - 1].given if 0 < number <= len(LEDGER.dyes) else Returned(None)
    frames = given.clips[0].frames if given.clips else [*given.images[:1]] * count
    pictures = [Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC) for frame in frames]
    pictures = pictures or [Image.new("RGB", size, "grey")] * count
    return [np.roll(np.asarray(picture), at, axis=1) for at, picture in enumerate(pictures)]


def unshifted(frames: Sequence[Any]) -> list[Pixels]:
    return [np.roll(frame, -at, axis=1) for at, frame in enumerate(frames)]


WATCHER = Watcher()
