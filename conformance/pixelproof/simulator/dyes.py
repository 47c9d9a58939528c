"""Encodings that can be found again in any layout.

A stand-in encoder returns a dye: numbers that occur nowhere else. Packing, tiling and concatenation
only move numbers, so whatever a model is given tells which encodings it has, and how much of each.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any
from zlib import crc32

import numpy as np
import torch

from pixelproof.api.errors import lacks
from pixelproof.api.observation import Returned

# Each float32 from 2**14 up to 2**30 stands for one place in one dye. No noise is that large.
_LOWEST, _ROOM = int(np.float32(2**14).view(np.uint32)), 2**27
_MIX = 0x4F1BBCD  # odd, so it has an inverse
_UNMIX = pow(_MIX, -1, _ROOM)
_FEWEST = 8  # of a dye's values that count as a trace of it; a scaled dye hits one or two by chance


@dataclass(frozen=True, eq=False)
class Dye:
    number: int
    given: Returned  # to the encoder, which is its `receiver`
    start: int
    shape: tuple[int, ...]  # tokens and their width; or channels, and then the sides

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def values(self) -> Any:
        places = np.arange(self.start, self.start + self.size, dtype=np.uint32)
        bits = _scrambled(places, _MIX) + np.uint32(_LOWEST)
        return torch.from_numpy(bits.view(np.float32).reshape(self.shape))

    @cached_property
    def is_landmark(self) -> Any:
        """Mark one value of each token or 2 x 2 patch. Every layout keeps these in order."""
        marks = np.zeros(self.shape, bool)
        marks[np.s_[:, 0] if len(self.shape) == 2 else np.s_[0, ..., ::2, ::2]] = True
        return marks.ravel()

    def count_misplaced(self, places: Any) -> int:
        """Count the values that these places lack, and those that they have out of order."""
        landmarks = places[self.is_landmark[places]][: self.is_landmark.sum()]
        missing = self.size - np.count_nonzero(np.bincount(places))
        return int(missing + (landmarks[1:] < landmarks[:-1]).sum())


class Ledger:
    """All dyes of one job."""

    def __init__(self) -> None:
        self.dyes: list[Dye] = []
        self._by_input: dict[object, Dye] = {}
        self._adding = threading.Lock()

    def clear(self) -> None:
        self.dyes.clear()
        self._by_input.clear()

    def encode(self, given: Returned, *shape: int) -> Any:
        """Return the dye for what an encoder was given. The same input gets the same dye."""
        frames = [*given.images, *(frame for clip in given.clips for frame in clip.frames)]
        looks = [(frame.shape, crc32(frame.tobytes())) for frame in frames]
        key = given.receiver, given.id, given.text, shape, *looks
        with self._adding:
            if key not in self._by_input:
                if self._end + prod(shape) > _ROOM:
                    raise lacks("room for so many different images in one job")
                self.dyes.append(Dye(len(self.dyes), given, self._end, shape))
                self._by_input[key] = self.dyes[-1]
            return self._by_input[key].values.clone()

    def found_in(self, tensors: Iterable[Any]) -> dict[Dye, int]:
        """Return the dyes in one sample's tensors, each with the number of its misplaced values."""
        tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
        places = _places(torch.cat([tensor.flatten() for tensor in tensors]))
        places, found = places[places < self._end], {}
        numbers = np.searchsorted([dye.start for dye in self.dyes], places, side="right") - 1
        for number in np.flatnonzero(np.bincount(numbers) >= _FEWEST):
            dye = self.dyes[number]
            found[dye] = dye.count_misplaced(places[numbers == number] - dye.start)
        return found | {
            dye: 0 for dye in self.dyes for tensor in tensors if _is_noised(dye, tensor)
        }

    def without_dyes(self, tensor: Any) -> bytes:
        return bytes(_floats(tensor)[_places(tensor) >= self._end].tobytes())

    @property
    def _end(self) -> int:
        return self.dyes[-1].start + self.dyes[-1].size if self.dyes else 0


def _scrambled(numbers: Any, factor: int) -> Any:
    """Shuffle the numbers below `_ROOM`, so that tokens differ even in bfloat16.

    The inverse of the factor undoes that.
    """
    mixed = numbers * np.uint32(factor) & np.uint32(_ROOM - 1)
    return (mixed ^ mixed >> np.uint32(14)) * np.uint32(factor) & np.uint32(_ROOM - 1)


def _floats(tensor: Any) -> Any:
    return tensor.detach().float().flatten().numpy()


def _places(tensor: Any) -> Any:
    """Return the place that each value stands for, or one beyond all dyes."""
    bits = _floats(tensor).view(np.uint32) - np.uint32(_LOWEST)
    return np.where(bits < _ROOM, _scrambled(bits, _UNMIX), _ROOM).astype(int)


def _is_noised(dye: Dye, tensor: Any) -> bool:
    """Whether the tensor is the dye of a clip, weakened and with noise added, to start from."""
    if not dye.given.clips or tuple(tensor.shape) != dye.shape:
        return False
    share = float(tensor.detach().sum() / dye.values.sum())
    return share > 0.01 and torch.allclose(tensor, share * dye.values, rtol=1e-3, atol=2**10)


LEDGER = Ledger()
