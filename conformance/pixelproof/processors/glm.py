"""GLM-4.1V and GLM-4.6V. They cut an image into patches as Qwen2-VL does."""

from dataclasses import dataclass, replace
from typing import Any

from pixelproof.processors.chat import (
    FRAMED_IMAGE,
    IMAGE_PAD,
    PAD,
    SPECIAL_TOKENS,
    VIDEO_PAD,
    byte_vocabulary,
    chat_template,
    tokenizer_files,
)
from pixelproof.processors.processor import NORMALISING
from pixelproof.processors.qwen import FRAMES, Qwen

_CLASSES = {"glm4v": "Glm4v", "glm46v": "Glm46V"}
_ROLES = ("<|user|>", "<|observation|>")  # a framework may look for these tokens


@dataclass(frozen=True)
class Glm(Qwen):
    def files(self) -> dict[str, Any]:
        family = _CLASSES[self.model_type]
        # Its bounds count the pixels of both frames of a patch.
        size = {"shortest_edge": FRAMES * self.min_pixels, "longest_edge": FRAMES * self.max_pixels}
        shared = {"processor_class": f"{family}Processor", "size": size, **NORMALISING}
        named = {"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"}
        return {
            **tokenizer_files(**named),
            "tokenizer.json": _tokenizer(),
            "chat_template.jinja": chat_template(FRAMED_IMAGE),
            "config.json": {
                "model_type": self.model_type,
                "architectures": [f"{family}ForConditionalGeneration"],
                "image_token_id": IMAGE_PAD,
                "video_token_id": VIDEO_PAD,
            },
            "preprocessor_config.json": {
                "image_processor_type": f"{family}ImageProcessor",
                **shared,
            },
            "video_preprocessor_config.json": {
                "video_processor_type": f"{family}VideoProcessor",
                **shared,
            },
        }


def _tokenizer() -> dict[str, Any]:
    """Return the tokenizer as one file, which is all that Transformers reads for this family."""
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    special = enumerate((*SPECIAL_TOKENS, *_ROLES), PAD)
    return {
        "added_tokens": [
            {"id": n, "content": text, "special": True, **flags} for n, text in special
        ],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": byte_vocabulary(), "merges": []},
    }


GLM4V = Glm("glm4v", patch=14, min_pixels=6272, max_pixels=4_816_896)
GLM46V = replace(GLM4V, model_type="glm46v")
