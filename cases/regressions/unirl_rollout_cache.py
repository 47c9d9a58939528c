"""Each step of Qwen-VL's rollout gives the model the whole sequence again, on top of its cache.

Versions: unirl 0.2.0, transformers 5.12.1
Expected: The rollout stores the log-probs that replay gives for the same tokens.
Actual:   AssertionError: the stored log-probs are off by [0.0, ...]
"""

from types import SimpleNamespace

import torch
import transformers
from unirl.models.qwen_vl.ar import QwenVLARStage
from unirl.models.qwen_vl.conditions import QwenVLARConditions
from unirl.types.conditions import TextTokenCondition
from unirl.types.sampling import ARSamplingParams


def tiny_model():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.2}
    text = {"vocab_size": 32, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 0}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    torch.manual_seed(0)
    config = transformers.Qwen2_5_VLConfig(**parts)
    return transformers.Qwen2_5_VLForConditionalGeneration(config).eval()


def test_the_rollout_and_replay_agree():
    tokenizer = SimpleNamespace(pad_token_id=0, eos_token_id=None)
    stage = QwenVLARStage(model=SimpleNamespace(transformer=tiny_model(), tokenizer=tokenizer))
    ids = torch.tensor([[1, 2, 3, 4, 5]])  # text alone, so that no image's positions play a part
    prompt = TextTokenCondition(input_ids=ids, attention_mask=torch.ones_like(ids))
    conditions = QwenVLARConditions(prompt=prompt)
    sampling = ARSamplingParams(temperature=1.0, max_new_tokens=4)

    answer = stage.autoregress(conditions, sampling_params=sampling)

    errors = (answer.log_probs - stage.replay(conditions, segment=answer)).abs().tolist()
    assert max(errors) < 1e-3, f"the stored log-probs are off by {[round(e, 2) for e in errors]}"


if __name__ == "__main__":
    test_the_rollout_and_replay_agree()
