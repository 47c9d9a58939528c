"""FlashAttention's kernels and its helpers for padding, in plain PyTorch."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers.utils import import_utils


def packed_attention(q: Any, k: Any, v: Any, cu_seqlens_q: Any, causal: bool, **_: Any) -> Any:
    """Attend within each of the rows that lie end to end. Tensors are (token, head, width)."""
    lengths = cu_seqlens_q.diff().tolist()
    queries, keys, values = (tensor.transpose(0, 1).split(lengths, dim=1) for tensor in (q, k, v))
    rows = zip(queries, keys, values, strict=True)
    attended = [scaled_dot_product_attention(*row, is_causal=causal) for row in rows]
    return torch.cat(attended, dim=1).transpose(0, 1)


def attention(q: Any, k: Any, v: Any, *_: Any, is_causal: bool, **__: Any) -> Any:
    """Attend within rows that have no padding. Tensors are (row, token, head, width)."""
    heads_first = (tensor.transpose(1, 2) for tensor in (q, k, v))
    return scaled_dot_product_attention(*heads_first, is_causal=is_causal).transpose(1, 2)


def unpad_input(values: Any, mask: Any) -> tuple[Any, ...]:
    lengths, indices = mask.sum(dim=-1, dtype=torch.int32), mask.flatten().nonzero().flatten()
    offsets = pad(lengths.cumsum(dim=0, dtype=torch.int32), (1, 0))
    return values.flatten(0, 1)[indices], indices, offsets, int(lengths.max()), lengths


def pad_input(values: Any, indices: Any, rows: int, length: int) -> Any:
    padded = values.new_zeros(rows * length, *values.shape[1:])
    padded[indices] = values
    return padded.unflatten(0, (rows, length))


def rearrange(*args: Any, **kwargs: Any) -> Any:
    import einops

    return einops.rearrange(*args, **kwargs)


def install() -> None:
    """Offer the helpers alone as `flash_attn`. This also hides the real one, which needs a GPU."""
    for name in ("flash_attn", "flash_attn.bert_padding"):
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(sys.modules["flash_attn.bert_padding"]).update(
        index_first_axis=torch.Tensor.__getitem__,
        pad_input=pad_input,
        rearrange=rearrange,
        unpad_input=unpad_input,
    )
    # Some releases of Transformers 5 demand to know which distribution the module is from.
    getattr(import_utils, "PACKAGE_DISTRIBUTION_MAPPING", {})["flash_attn"] = ["pixelproof"]
