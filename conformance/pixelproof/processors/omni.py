"""Qwen3-Omni: the images of Qwen3-VL, in a processor that also takes sound."""

from dataclasses import dataclass
from typing import Any

from pixelproof.processors.chat import tokenizer_files
from pixelproof.processors.qwen import Qwen


@dataclass(frozen=True)
class Omni(Qwen):
    def files(self) -> dict[str, Any]:
        files = super().files()
        parts = {
            "processor_class": "Qwen3OmniMoeProcessor",
            "image_processor": files.pop("preprocessor_config.json"),
            "video_processor": files.pop("video_preprocessor_config.json")
            | {"video_processor_type": "Qwen2VLVideoProcessor"},
            "feature_extractor": {"feature_extractor_type": "WhisperFeatureExtractor"},
        }
        tokens = tokenizer_files(
            image_token="<|image_pad|>",
            video_token="<|video_pad|>",
            vision_bos_token="<|vision_start|>",
            vision_eos_token="<|vision_end|>",
            audio_token="<|audio_pad|>",
            audio_bos_token="<|audio_start|>",
            audio_eos_token="<|audio_end|>",
        )
        config = {"model_type": "qwen3_omni_moe"}
        return files | tokens | {"processor_config.json": parts, "config.json": config}


QWEN3_OMNI = Omni("qwen3_vl", patch=16, min_pixels=3136, max_pixels=12_845_056)
