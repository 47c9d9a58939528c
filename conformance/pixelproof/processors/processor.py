"""What every processor can do: build itself, count its tokens, and read its tensors back."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelproof.api.errors import MalformedTensors
from pixelproof.api.job import ClipRef, Job, Ref, RowInput
from pixelproof.api.observation import Pixels, Returned
from pixelproof.api.resize import Resize
from pixelproof.api.scenario import Size
from pixelproof.api.tensors import Features, Request, Tensors, Tokens
from pixelproof.processors.chat import (
    VIDEO_PAD,
    encode_prompt,
    is_framed,
    spans_in,
    stamp_before,
    turns_in,
)
from pixelproof.processors.clip_tensors import InvertedClip, clips_due, with_clocks

NORMALISING = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
_BOUNDS = {"min_pixels": "shortest_edge", "max_pixels": "longest_edge"}


class Inverted(NamedTuple):
    """The images that were found in a processor's tensors."""

    pictures: list[Pixels]
    features: list[Features]
    stray_patches: int = 0


@contextmanager
def reading(**tensors: Any) -> Iterator[None]:
    """Put this around code that takes a framework's tensors apart. They may not fit each other."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        given = (
            f"{name} {_shape(tensor)}" for name, tensor in tensors.items() if tensor is not None
        )
        raise MalformedTensors(f"tensors that do not fit together: {', '.join(given)}") from None


def _shape(value: Any) -> str:
    if hasattr(value, "shape"):
        return f"of shape {tuple(value.shape)}"
    return (
        f"of length {len(value)}" if isinstance(value, list) else f"of type {type(value).__name__}"
    )


class Processor(ABC):
    """A real Transformers processor of one model family, built without weights or downloads."""

    default_system = ""  # the system prompt that its template gives a chat without one
    around_image = ""  # text that it puts before and after each image

    @property
    @abstractmethod
    def resize(self) -> Resize:
        """How it resizes an image."""

    @abstractmethod
    def files(self) -> dict[str, Any]:
        """Return the files of its model folder, each as text or as data for JSON."""

    @abstractmethod
    def count_tokens(self, size: Size) -> int:
        """Count the placeholders that an image of this size gets."""

    @abstractmethod
    def invert(self, inputs: Mapping[str, Any], sizes: Sequence[Size]) -> Inverted:
        """Turn `pixel_values` back into images. All 256 levels come back exactly."""

    def with_max_pixels(self, most: int) -> "Processor":
        """Return the processor as that option makes it. Most have no such option."""
        return self

    def invert_clips(self, inputs: Mapping[str, Any]) -> tuple[list[InvertedClip], int]:
        """Turn `pixel_values_videos` back into clips, and count the patches that are left over."""
        return [], 0

    def folder(self) -> str:
        """Return a model folder without a model, for a framework that loads a processor itself."""
        return written_folder(self)

    def load(self) -> Any:
        """Return the Transformers processor."""
        return loaded_processor(self)

    def tokens(
        self,
        input_ids: Any,
        *,
        attention_mask: Any = None,
        position_ids: Any = None,
        token_types: Any = None,
    ) -> Tokens:
        """Read one row's sequence, leaving out what the mask calls padding."""
        given = {"attention_mask": attention_mask, "position_ids": position_ids}
        with reading(input_ids=input_ids, token_types=token_types, **given):
            attended = slice(None) if attention_mask is None else np.asarray(attention_mask) == 1
            ids = np.asarray(input_ids)[attended]
            positions = None if position_ids is None else np.asarray(position_ids)[..., attended]
            types = None if token_types is None else np.asarray(token_types)[attended]
            turns = turns_in(ids.tolist(), self.around_image)
        spans, clip_spans = spans_in(ids), spans_in(ids, VIDEO_PAD)
        return Tokens(
            turns=turns,
            length=len(ids),
            spans=spans,
            framed=all(is_framed(ids, span) for span in spans + clip_spans),
            limited=range(len(ids)),
            positions=positions,
            types=types,
            clip_spans=clip_spans,
            stamps=tuple(stamp_before(ids, span) for span in clip_spans),
        )

    def read(
        self,
        row: int | None,
        inputs: Mapping[str, Any] | None,
        tokens: Tokens | None = None,
        *,
        sizes: Sequence[Size] = (),
    ) -> Returned:
        """Report one row. A tiling processor needs the `sizes` of the images that went in."""
        return self.read_batch([row], inputs, [tokens or 0], sizes=sizes)[0]

    def read_batch(
        self,
        rows: Sequence[int | None],
        inputs: Mapping[str, Any] | None,
        shares: Sequence[Tokens | int],
        *,
        sizes: Sequence[Size] = (),
    ) -> list[Returned]:
        """Deal images and clips to a batch's rows in turn, as a model does. The last gets the rest.

        Each share is a row's tokens, or where there are none the number of its images.
        """
        with reading(**(inputs or {})):
            found, returned, start = self._inverted(inputs, sizes), [], 0
            clips, stray_of_clips = self.invert_clips(inputs or {})
        for at, (row, share) in enumerate(zip(rows, shares, strict=True), 1):
            tokens = None if isinstance(share, int) else share
            count = share if isinstance(share, int) else len(share.spans)
            own = slice(start, None if at == len(rows) else start + count)
            stray = (found.stray_patches or stray_of_clips) if at == len(rows) else 0
            tensors = Tensors(tuple(found.features[own]), stray, tokens)
            taken = len(clips) if at == len(rows) else clips_due(clips, tokens)
            returned.append(_with_clips(Returned(row, found.pictures[own]), tensors, clips[:taken]))
            del clips[:taken]
            start += count
        return returned

    def prompt_ids(self, row: RowInput) -> list[int]:
        """Tokenize a row as an inference server would."""
        return encode_prompt(row.messages, (self.count_tokens(image.size) for image in row.images))

    def as_served(self, request: Request) -> Sequence[Pixels]:
        """Return a request's images as an inference server's processor resizes them."""
        if not request.images:
            return []
        options = request.options or {}
        options = {**options, **options.get("images_kwargs", {})}
        processor = self.load().image_processor
        settings = {name: options[name] for name in ("do_resize", "size") if name in options}
        bounds = {edge: options[name] for name, edge in _BOUNDS.items() if name in options}
        if bounds:  # vLLM takes these older names too
            settings["size"] = {**dict(processor.size), **options.get("size", {}), **bounds}
        inputs = processor(list(request.images), return_tensors="pt", **settings)
        return self.read(None, inputs).images

    def ample_length(self, job: Job) -> int:
        """Return a limit that no row reaches: a row lost to our own would be a false alarm."""

        def tokens(image: Ref) -> int:
            width = image.options.get("resized_width", image.size[0])
            height = image.options.get("resized_height", image.size[1])
            return 2 * self.count_tokens((width, height)) + 64

        def clip_tokens(clip: ClipRef) -> int:
            least = 0 if "min_pixels" in clip.options else 160  # a loader enlarges small frames
            return (clip.frames + 1) * (max(self.count_tokens(clip.size), least) + 24)

        def length(row: RowInput) -> int:
            text = sum(128 + len(turn.content.encode()) for turn in row.messages)
            return text + sum(map(tokens, row.images)) + sum(map(clip_tokens, row.clips))

        # A power of two, so that whatever is built for one limit serves many jobs.
        return 1 << max(map(length, job.rows)).bit_length()

    def _inverted(self, inputs: Mapping[str, Any] | None, sizes: Sequence[Size]) -> Inverted:
        if inputs is None or inputs.get("pixel_values") is None:
            return Inverted([], [])
        return self.invert(inputs, sizes)


def _with_clips(row: Returned, tensors: Tensors, clips: Sequence[InvertedClip]) -> Returned:
    features = tuple(features for clip in clips for features in clip.features)
    return row._replace(
        tensors=tensors._replace(clip_features=features), clips=with_clocks(clips, tensors.tokens)
    )


@cache
def written_folder(processor: Processor) -> str:
    folder = tempfile.mkdtemp()
    for name, content in processor.files().items():
        text = content if isinstance(content, str) else json.dumps(content)
        Path(folder, name).write_text(text, encoding="utf-8", newline="")
    return folder


@cache
def loaded_processor(processor: Processor) -> Any:
    from transformers import AutoProcessor

    return AutoProcessor.from_pretrained(processor.folder())


def levels(pixel_values: Any) -> Pixels:
    """Undo the normalising, of a tensor or an array."""
    values = np.asarray(pixel_values.float() if hasattr(pixel_values, "float") else pixel_values)
    return np.rint(values * 127.5 + 127.5).clip(0, 255).astype(np.uint8)


def planes(pixel_values: Any) -> list[Pixels]:
    """Turn a stack of images with their channels first into images."""
    return list(levels(pixel_values).transpose(0, 2, 3, 1))
