"""A request for UniRL's models, and the conditions of its Qwen models read back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import PIL.Image
import torch
from torchvision.transforms.functional import to_tensor
from unirl.types.media import MediaRef, MediaRefs
from unirl.types.primitives import Image, Images, Texts, Video, Videos
from unirl.types.sample import Part, Sample
from unirl.types.sampling import DiffusionSamplingParams

from pixelproof import Call, Processor, Returned, RowInput, framework
from pixelproof.frameworks.unirl.data_calls import media
from pixelproof.frameworks.unirl.receivers import CANVAS, FRAMES, SAMPLES
from pixelproof.processors.processor import reading


def drawing(kind: Any = DiffusionSamplingParams, guidance: float = 1) -> Any:
    """Return the settings of a request to draw. A guidance above 1 adds a negative prompt."""
    size = {"width": CANVAS[0], "height": CANVAS[1], "num_frames": FRAMES}
    return kind(**size, guidance_scale=guidance, sigmas=torch.zeros(2), samples_per_prompt=SAMPLES)


def opened(row: RowInput) -> PIL.Image.Image:
    with PIL.Image.open(row.images[0].value) as image:
        return image.convert("RGB")


def decoded_media(rows: list[RowInput]) -> dict[str, Any]:
    if rows[0].clips:
        arrays = (torch.from_numpy(np.load(row.clips[0].value)) for row in rows)
        return {"video": Videos.from_list([Video(frames=array / 255) for array in arrays])}
    return {"image": Images.from_list([Image(to_tensor(opened(row))) for row in rows])}


def referred_media(rows: list[RowInput]) -> dict[str, Any]:
    references = [[MediaRef(**entry) for entry in media(row, "prompt")] for row in rows]
    return {"media": MediaRefs.from_rows(references)}


def request_of(
    rows: list[RowInput], settings: Any, media_of: Any = decoded_media, **control: str
) -> Any:
    """Make a request with several samples of each row, as a trainer does."""
    texts = {"text": Texts(texts=[row.text for row in rows])}
    with framework():
        root = Part.input([f"row{row.id}" for row in rows], primitives=texts, control=control)
        request = Sample.request(root, root.input_child(media_of(rows)))
        return request.fork(SAMPLES, sampling_params=settings)


def shard_by_shard(call: Callable[[list[RowInput]], Iterable[Returned]]) -> Call:
    """Make each shard a request of its own, as each rank gets one."""
    return lambda job: [row for rows in job.shards for row in call(rows)]


def given_to(receiver: str, images: Iterable[Any], texts: Any = None) -> Iterator[Returned]:
    """Report the image, and the prompt, that each sample in turn was given."""
    for at, image in enumerate(images):
        yield Returned(None, [image], texts[at] if texts else None, receiver=receiver)


def qwen_rows(processor: Processor, prompt: Any, **inputs: Any) -> list[Returned]:
    """Read conditions that have a padded prompt, and for each input a list with an item a row."""
    rows = []
    with reading(input_ids=prompt.input_ids, **inputs):
        for at, ids in enumerate(prompt.input_ids):
            own = {name: values[at] for name, values in inputs.items() if values is not None}
            tokens = processor.tokens(ids, attention_mask=prompt.attention_mask[at])
            rows.append(processor.read(None, own, tokens))
    return rows


def qwen_conditions(processor: Processor, conditions: Any) -> list[Returned]:
    pixels, grids = conditions.pixel_values, conditions.image_grid_thw
    return qwen_rows(processor, conditions.prompt, pixel_values=pixels, image_grid_thw=grids)
