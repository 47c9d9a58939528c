"""Megatron-Bridge, and the parts of megatron-core that only a GPU can run.

megatron-core's process groups, schedule and cross entropy are the real ones. The bridge's model is
Transformers' tiny one, behind the bridge's way of calling: whole rows and their mask go in, and the
rank's own part of the tokens and of the vocabulary comes out.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import megatron.core.distributed
import torch
import torch.distributed as dist
from megatron.core import parallel_state, tensor_parallel
from megatron.core.enums import ModelType
from megatron.core.transformer import TransformerConfig
from torch.nn.functional import pad
from transformers import AutoModelForImageTextToText

from pixelproof.processors.chat import IMAGE_PAD, VIDEO_PAD
from pixelproof.simulator import actors
from pixelproof.simulator.model_hooks import share_next_call
from pixelproof.simulator.packages import offer

_NEVER_SAID = -1e4  # the logit of a token that only pads the vocabulary


class Model(torch.nn.Module):  # type: ignore[misc]
    pre_process = post_process = True  # there is one pipeline stage
    model_type, vp_stage = ModelType.encoder_or_decoder, None
    ddp_config = SimpleNamespace(use_megatron_fsdp=False)

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.whole = AutoModelForImageTextToText.from_pretrained(folder)
        self.config = TransformerConfig(num_layers=2, hidden_size=32, num_attention_heads=2)

    def forward(
        self,
        input_ids: Any,
        attention_mask: Any,
        position_ids: Any,  # the bridge works them out by itself
        packed_seq_params: Any = None,
        labels: Any = None,
        temperature: float = 1.0,
        **media: Any,
    ) -> Any:
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask.long()
        types = ((input_ids == IMAGE_PAD) + 2 * (input_ids == VIDEO_PAD)).int()
        self.whole.model.rope_deltas = None  # which it would keep from the last call
        share_next_call(parallel_state.get_tensor_and_context_parallel_world_size())
        given = {"input_ids": input_ids, "attention_mask": mask, "mm_token_type_ids": types}
        logits = self.whole(**given, **media, use_cache=False).logits
        if packed_seq_params is None:
            logits = torch.stack([_own_tokens(row) for row in logits])
        else:
            logits = _packed(logits, mask, packed_seq_params)
        return _own_vocabulary(logits) if labels is None else _fused(logits / temperature, labels)

    def set_input_tensor(self, _: Any) -> None:
        """No stage comes before this one."""

    def zero_grad_buffer(self) -> None:
        self.zero_grad()


def _packed(logits: Any, mask: Any, parameters: Any) -> Any:
    """Pack the rows by their mask. The real attention then trusts the caller's offsets."""
    tensor_ranks = parallel_state.get_tensor_model_parallel_world_size()
    context_ranks = parallel_state.get_context_parallel_world_size()
    unit = tensor_ranks * (2 * context_ranks if context_ranks > 1 else 1)
    rows = (row[attended == 1] for row, attended in zip(logits, mask, strict=True))
    padded = [pad(row, (0, 0, 0, -len(row) % unit)) for row in rows]
    lengths, given = list(map(len, padded)), parameters.cu_seqlens_q_padded.diff().tolist()
    if max(lengths) > mask.shape[1]:
        raise ValueError(f"a row is aligned to {max(lengths)} tokens, and the mask is shorter")
    if given != lengths:
        raise ValueError(f"the offsets give rows of {given} tokens, and the mask of {lengths}")
    return torch.cat(list(map(_own_tokens, padded)))[None]


def _own_tokens(row: Any) -> Any:
    """With context parallelism a rank has one chunk from each end of a row."""
    ranks = parallel_state.get_context_parallel_world_size()
    if ranks == 1:
        return row
    if len(row) % (2 * ranks):
        raise ValueError(f"a row of {len(row)} tokens cannot be split into {2 * ranks} chunks")
    rank, chunks = parallel_state.get_context_parallel_rank(), row.chunk(2 * ranks)
    return torch.cat([chunks[rank], chunks[-1 - rank]])


def _own_vocabulary(logits: Any) -> Any:
    ranks = parallel_state.get_tensor_model_parallel_world_size()
    padded = pad(logits, (0, -logits.shape[-1] % ranks), value=_NEVER_SAID)
    return padded.chunk(ranks, dim=-1)[parallel_state.get_tensor_model_parallel_rank()].clone()


def _fused(logits: Any, labels: Any) -> Any:
    """Stand for the kernel that gives log-probs and entropy without the logits."""
    log_probs = logits.log_softmax(dim=-1)
    entropy = -(log_probs.exp() * log_probs).sum(dim=-1)
    return SimpleNamespace(
        log_probs=log_probs.gather(-1, labels[..., None])[..., 0], entropy=entropy
    )


class AutoBridge:
    """The bridge, which is also its own provider of models."""

    fp16 = bf16 = sequence_parallel = False

    def __init__(self, folder: str) -> None:
        self._folder = folder

    @classmethod
    def from_hf_pretrained(cls, folder: str, **_: Any) -> "AutoBridge":
        return cls(folder)

    def to_megatron_provider(self, **_: Any) -> "AutoBridge":
        return self

    def provide_distributed_model(self, **_: Any) -> list[Model]:
        return [Model(self._folder)]

    def export_hf_weights(self, models: list[Model], **_: Any) -> Iterator[tuple[str, Any]]:
        return iter(models[0].whole.state_dict().items())

    def load_hf_weights(self, *_: Any, **__: Any) -> None:
        """The model is whole from the start."""

    apply_overrides_and_finalize = get_conversion_tasks = load_hf_weights


class Optimizer:
    """megatron-core's own keeps its state on a GPU. The learning rate is 0 anyway."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.config, self.param_groups = None, [{"lr": 0.0}]

    def scale_loss(self, loss: Any) -> Any:
        return loss

    def step(self) -> tuple[bool, float, int]:
        return True, 0.0, 0

    def zero_grad(self) -> None:
        """The model does that."""


def _nothing(*_: Any, **__: Any) -> None:
    """Stand for a call that has no bearing on which row gets which pixels."""


def install() -> None:
    """Call this in a job's own process: it also changes functions of torch."""
    offer("megatron.bridge", AutoBridge=AutoBridge)
    offer("megatron.bridge.training.utils.config_utils", create_ddp_config=_nothing)
    helpers = ("LinearForLastLayer", "freeze_moe_router", "make_value_model")
    offer("megatron.bridge.training.utils.train_utils", **dict.fromkeys(helpers, _nothing))
    megatron.core.distributed.finalize_model_grads = _nothing
    tensor_parallel.model_parallel_cuda_manual_seed = _nothing
    groups = [name for name in vars(parallel_state) if name.startswith("_") and name.isupper()]
    actors.keep_for_each_rank(parallel_state, [*groups, "_global_process_group_list"])
    zeros, new_group = torch.zeros, dist.new_group

    def zeros_on_cpu(*size: Any, device: Any = None, **options: Any) -> Any:
        return zeros(*size, device="cpu" if device == "cuda" else device, **options)

    torch.zeros = zeros_on_cpu
    dist.new_group = lambda ranks=None, **_: new_group(ranks)  # neither gloo nor NCCL
    torch.compiler.set_stance("force_eager")
