"""The models of UniRL's scorers: tiny ones of Transformers, and stand-ins for other libraries.

Each notes what it is given, and its score follows both the pixels and the prompt.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zlib import crc32

import numpy as np
import torch
from PIL import Image

from pixelproof import CLIP
from pixelproof.api.observation import Pixels
from pixelproof.frameworks.unirl.receivers import THUMBNAIL
from pixelproof.processors.chat import PAD, decode
from pixelproof.processors.processor import planes
from pixelproof.processors.qwen import QWEN2_VL, SMALL_QWEN3_VL
from pixelproof.simulator.packages import offer
from pixelproof.simulator.weights import model_folder, tiny_model

LETTERS = "abcdefghijklmnopqrst"  # OCR reads some of these
_IMAGEBIND_MEAN = torch.tensor([0.48145466, 0.4578275, 0.40821073])
_IMAGEBIND_STD = torch.tensor([0.26862954, 0.26130258, 0.27577711])


@dataclass
class Given:
    images: list[Pixels] = field(default_factory=list)  # or the frames of a clip
    texts: list[str] = field(default_factory=list)


_recordings: list[Given] = []


@contextmanager
def recording() -> Iterator[Given]:
    _recordings.append(Given())
    hook = torch.nn.modules.module.register_module_forward_hook(_after_module, with_kwargs=True)
    try:
        yield _recordings[-1]
    finally:
        hook.remove()
        _recordings.clear()


def _note(images: Sequence[Pixels] = (), texts: Sequence[str] = ()) -> None:
    for given in _recordings:
        given.images += images
        given.texts += texts


def _after_module(module: Any, args: Any, kwargs: dict[str, Any], _: Any) -> None:
    match type(module).__name__:
        case "CLIPVisionEmbeddings":
            _note(planes(args[0]))
        case "CLIPTextEmbeddings":
            _note(texts=CLIP.load().tokenizer.batch_decode(kwargs["input_ids"]))
        case "Qwen3VLModel":
            _note(SMALL_QWEN3_VL.read(None, kwargs).images, _texts_in(kwargs["input_ids"]))
        case "Qwen2VLModel":
            frames = (
                frame for clip in QWEN2_VL.invert_clips(kwargs)[0] for frame in clip.clip.frames
            )
            small = [np.asarray(Image.fromarray(frame).resize(THUMBNAIL)) for frame in frames]
            _note(small, _texts_in(kwargs["input_ids"]))


def _texts_in(ids: Any) -> list[str]:
    return [decode(row[row < PAD].tolist()) for row in ids]


@cache
def clip() -> str:
    from transformers import CLIPConfig, CLIPModel

    folder = shutil.copytree(CLIP.folder(), Path(tempfile.mkdtemp(), "clip"))
    tokenizer = CLIP.load().tokenizer
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    small["num_attention_heads"] = 1
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    text = small | ends | {"vocab_size": len(tokenizer)}
    torch.manual_seed(0)
    CLIPModel(CLIPConfig(text_config=text, vision_config=small)).save_pretrained(folder)
    settings = {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
    return str(folder)


def qwen3_vl() -> str:
    return model_folder(SMALL_QWEN3_VL)


def video_align() -> str:
    """Return a checkpoint as VideoAlign publishes it, with three tokens whose states it scores."""
    folder, model = Path(tempfile.mkdtemp()), deepcopy(tiny_model(QWEN2_VL))
    model.resize_token_embeddings(len(QWEN2_VL.load().tokenizer) + 3, mean_resizing=False)
    head = torch.randn(1, model.config.text_config.hidden_size)
    torch.save(model.state_dict() | {"rm_head.weight": head}, folder / "model.pth")
    settings = {"model_name_or_path": model_folder(QWEN2_VL), "use_special_tokens": True}
    config = json.dumps({"data_config": {}, "model_config": settings})
    (folder / "model_config.json").write_text(config, encoding="utf-8")
    return str(folder)


def empty_checkpoint() -> str:
    file = Path(tempfile.mkdtemp(), "weights.pt")
    torch.save({"state_dict": {}}, file)
    return str(file)


def _score(images: Sequence[Any], prompt: str) -> float:
    pixels = [np.asarray(image) for image in images]
    _note(pixels, [prompt] if prompt else [])
    return crc32(b"".join([*(image.tobytes() for image in pixels), prompt.encode()])) / 2**32


class _Hps3:
    model = None

    def __init__(self, **_: Any) -> None:
        pass

    def reward(self, prompts: list[str], image_paths: list[Any], iter_step: float = 0) -> Any:
        """Return a mean and a spread for each image."""
        pairs = zip(image_paths, prompts, strict=True)
        return torch.tensor([[_score([image.convert("RGB")], text), 1] for image, text in pairs])


class _OpenClip(torch.nn.Module):  # type: ignore[misc]
    def forward(self, images: Any, texts: Any) -> dict[str, Any]:
        pairs = zip(images.numpy(), _texts_in(texts), strict=True)
        scores = torch.tensor([[_score([image], text)] for image, text in pairs])
        return {"image_features": scores, "text_features": torch.ones_like(scores)}


class _Ocr:
    def __init__(self, **_: Any) -> None:
        pass

    def predict(self, image: Pixels) -> list[dict[str, list[str]]]:
        return [{"rec_texts": [LETTERS[: int(_score([image], "") * len(LETTERS))]]}]


class _ImageBind(torch.nn.Module):  # type: ignore[misc]
    def forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """A clip comes as pairs of frames, each in three crops. The middle ones are noted."""
        frames = inputs["vision"][:, 1::3].permute(0, 1, 3, 4, 5, 2).flatten(1, 2)
        levels = ((frames * _IMAGEBIND_STD + _IMAGEBIND_MEAN) * 255).round().clamp(0, 255).byte()
        pairs = zip(levels.numpy(), inputs["text"], strict=True)
        vision = torch.tensor([[_score(list(clip), text), 1] for clip, text in pairs])
        return {"vision": vision, "text": torch.tensor([[1.0, 0.0]])}


@cache
def install() -> None:
    """Offer the libraries whose models Transformers does not have."""
    for package in "hpsv2", "hpsv2.src", "imagebind", "imagebind.models":
        offer(package)
    offer(
        "hpsv2.src.open_clip",
        create_model_and_transforms=lambda *_, **__: (_OpenClip(), None, _as_tensor),
        get_tokenizer=lambda _: lambda texts: torch.tensor([list(text.encode()) for text in texts]),
    )
    offer("hpsv3", HPSv3RewardInferencer=_Hps3)
    offer("hpsv3.inference", HPSv3RewardInferencer=_Hps3)
    image_reward = SimpleNamespace(score=lambda prompt, image: _score([image], prompt))
    offer("ImageReward", load=lambda *_, **__: image_reward)
    offer("paddle", set_device=lambda _: None)
    offer("paddleocr", PaddleOCR=_Ocr)
    offer("imagebind.data", load_and_transform_text=lambda texts, _: texts)
    offer(
        "imagebind.models.imagebind_model",
        imagebind_huge=lambda **_: _ImageBind(),
        ModalityType=SimpleNamespace(VISION="vision", TEXT="text", AUDIO="audio"),
    )


def _as_tensor(image: Any) -> Any:
    return torch.from_numpy(np.array(image))
