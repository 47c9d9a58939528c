"""FlashAttention 2 in plain PyTorch: its kernels, and its helpers for padding.

Unlike the real kernels they take float32, in which log-probs can be compared.
"""

import inspect
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from pixelproof.api.errors import lacks
from pixelproof.simulator.packages import offer, offer_distribution

_WHOLE_ROW = (-1, -1)


def flash_attn_func(
    q: Any,
    k: Any,
    v: Any,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = _WHOLE_ROW,
    deterministic: bool = False,
) -> Any:
    """Attend within rows that have no padding. Tensors are (row, token, head, width)."""
    if tuple(window_size) != _WHOLE_ROW or q.shape[1] != k.shape[1]:
        raise lacks("FlashAttention's sliding window, and its cache")
    heads_first = (tensor.transpose(1, 2) for tensor in (q, k, v))
    settings = {"dropout_p": dropout_p, "is_causal": causal, "scale": softmax_scale}
    return scaled_dot_product_attention(*heads_first, **settings, enable_gqa=True).transpose(1, 2)


def flash_attn_varlen_func(
    q: Any,
    k: Any,
    v: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = _WHOLE_ROW,
    deterministic: bool = False,
) -> Any:
    """Attend within each of the rows that lie end to end. Tensors are (token, head, width)."""
    if {cu_seqlens_q.dtype, cu_seqlens_k.dtype} != {torch.int32}:
        raise RuntimeError("cu_seqlens must have dtype int32")
    queries, keys = cu_seqlens_q.diff().tolist(), cu_seqlens_k.diff().tolist()
    if max(queries) > max_seqlen_q or max(keys) > max_seqlen_k:
        raise RuntimeError("a row is longer than max_seqlen, so the kernel would leave its end out")
    rows = zip(
        q[None].split(queries, 1), k[None].split(keys, 1), v[None].split(keys, 1), strict=True
    )
    settings = dropout_p, softmax_scale, causal, window_size
    return torch.cat([flash_attn_func(q, k, v, *settings)[0] for q, k, v in rows])


def flash_attn_with_kvcache(*_: Any, **__: Any) -> None:
    raise lacks("FlashAttention's cache")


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
    """Offer them as `flash_attn`. This hides the real package, which needs a GPU."""
    from transformers.utils import import_utils

    offer(
        "flash_attn",
        flash_attn_func=flash_attn_func,
        flash_attn_varlen_func=flash_attn_varlen_func,
        flash_attn_with_kvcache=flash_attn_with_kvcache,
    )
    offer(
        "flash_attn.bert_padding",
        index_first_axis=torch.Tensor.__getitem__,
        pad_input=pad_input,
        rearrange=rearrange,
        unpad_input=unpad_input,
    )
    offer_distribution("flash-attn", "2.8.3")
    getattr(import_utils, "PACKAGE_DISTRIBUTION_MAPPING", {})["flash_attn"] = ["flash-attn"]
    # Transformers' answer depends on a GPU. Its modules may hold the function already.
    is_available = import_utils.is_flash_attn_2_available
    inspect.unwrap(is_available).__code__ = (lambda: True).__code__
    getattr(is_available, "cache_clear", lambda: None)()
