"""With Ulysses and any attention but FlashAttention, a rank sees only its own part of a row.

VERL splits the row for every kind of attention, and joins it again only for FlashAttention. This
test plays the second of two ranks, in a group that sends nothing, and counts the attention's keys.

Versions: verl 0.9.1, transformers 5.10.4, torch 2.13.0
Expected: Keys for all 8 tokens, or an error at the start that speaks of the attention.
Actual:   AssertionError: the last token attends to 4 of 8 tokens
"""

import re
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import torch
import transformers
from torch.nn import functional
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers.integrations import flash_attention
from transformers.models.qwen3_vl import modeling_qwen3_vl
from transformers.models.qwen3_vl_moe import modeling_qwen3_vl_moe
from verl.utils import ulysses
from verl.workers.config import FSDPEngineConfig, HFModelConfig
from verl.workers.engine.fsdp import FSDPEngineWithLMHead


def save_tiny_model(folder):
    sizes = {"hidden_size": 32, "intermediate_size": 32}
    text = {"vocab_size": 16, "num_hidden_layers": 1, "head_dim": 16}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": []}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    config = transformers.Qwen3VLConfig(**parts, tie_word_embeddings=True)
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)


@contextmanager
def second_of_two_ranks():
    """Afterwards, undo what VERL and torch have changed for the whole process."""
    changed = [(flash_attention, "_flash_attention_forward"), (sys, "excepthook")]
    changed.append((ulysses, "_ULYSSES_SEQUENCE_PARALLEL_GROUP"))
    for name, model in (vars(modeling_qwen3_vl) | vars(modeling_qwen3_vl_moe)).items():
        if name.startswith("Qwen3VL") and hasattr(model, "forward"):
            changed += [(model, "forward"), (model, "fast_pos_embed_interpolate")]
    with ExitStack() as stack:
        for owner, name in changed:
            stack.enter_context(
                mock.patch.object(owner, name, getattr(owner, name, None), create=True)
            )
        torch.distributed.init_process_group("fake", rank=1, world_size=2, store=FakeStore())
        stack.callback(torch.distributed.destroy_process_group)
        yield


def test_a_rank_attends_to_the_whole_row(tmp_path):
    save_tiny_model(tmp_path)
    sdpa = {"attn_implementation": "sdpa"}
    row = {"inputs_embeds": torch.ones(1, 8, 32), "position_ids": torch.arange(8).expand(4, 1, 8)}
    spy = mock.Mock(wraps=functional.scaled_dot_product_attention)

    with second_of_two_ranks(), mock.patch.object(functional, "scaled_dot_product_attention", spy):
        try:
            files = HFModelConfig(path=str(tmp_path), load_tokenizer=False, override_config=sdpa)
            settings = FSDPEngineConfig(ulysses_sequence_parallel_size=2, use_torch_compile=False)
            engine = FSDPEngineWithLMHead(files, settings, None, None)
            model = engine._build_module()
        except (AssertionError, RuntimeError, ValueError) as error:
            if re.search(r"(?i)flash|sdpa|attn_implementation", str(error)):
                return
            raise
        ulysses.set_ulysses_sequence_parallel_group(engine.ulysses_parallel_group)
        model.model.language_model(**row, use_cache=False)

    keys = spy.call_args.args[1].shape[2]
    assert keys == 8, f"the last token attends to {keys} of 8 tokens"


if __name__ == "__main__":
    # Windows cannot delete the weights while the model has them open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        test_a_rank_attends_to_the_whole_row(Path(folder))
