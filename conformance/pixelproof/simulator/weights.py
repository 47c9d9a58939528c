"""Pretrained weights: a model of the same family, with two small layers of random weights."""

import shutil
import string
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from pixelproof.processors.chat import PAD, TURN_END, VIDEO_PAD
from pixelproof.processors.qwen import Qwen

# The weights are ten times their usual size, so that one wrong pixel moves the log-probs.
_LAYERS: dict[str, Any] = {"hidden_size": 32, "initializer_range": 0.2}
_LINEAR_ATTENTION = {  # Qwen3.5 has it in most layers
    "layer_types": ["linear_attention", "full_attention"],
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    "partial_rotary_factor": 1.0,
}
_SPOKEN = list((string.ascii_letters + string.digits).encode())
TOP_K = 4  # a sampler with this bound picks only from `_SPOKEN`


@cache
def tiny_model(processor: Qwen) -> Any:
    """Build the model as Transformers has it. No framework patches it in this process."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText

    settings = processor.files()["config.json"]
    text: dict[str, Any] = _LAYERS | {
        "vocab_size": VIDEO_PAD + 1,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "bos_token_id": PAD,
        "eos_token_id": TURN_END,
        "pad_token_id": PAD,
        "rope_scaling": {"rope_type": "default", "mrope_section": [2, 3, 3]},
    }
    vision = _LAYERS | {"intermediate_size": 32, "depth": 2, "num_heads": 2, "out_hidden_size": 32}
    if processor.model_type == "qwen3_vl":
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 64}
    elif processor.model_type == "qwen3_5":
        vision |= {"num_position_embeddings": 64}
        text |= _LINEAR_ATTENTION
        text["rope_scaling"] |= {"partial_rotary_factor": 1.0}
    elif processor.model_type == "qwen2_vl":
        vision |= {"embed_dim": 32}
    else:
        vision |= {"fullatt_block_indexes": [1]}
    parts = {"text_config": text, "vision_config": settings["vision_config"] | vision}
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(AutoConfig.for_model(**settings | parts))
    silent = [token for token in range(VIDEO_PAD + 1) if token not in _SPOKEN]
    model.lm_head.weight.data[silent] = 0  # a sampled placeholder would be an image without pixels
    return model.eval()


@cache
def model_folder(processor: Qwen) -> str:
    """Return a folder with the model and its processor."""
    folder = shutil.copytree(processor.folder(), Path(tempfile.mkdtemp(), "model"))
    tiny_model(processor).save_pretrained(folder)
    return str(folder)
