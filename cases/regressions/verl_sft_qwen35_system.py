"""SFT with Qwen3.5 crashes on a row that has a system prompt.

The template here has two rules of Qwen3.5's: a chat needs a user, and a system prompt comes first.
The dataset gives it the system prompt alone, and then behind an empty message of the user.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The tokens of the whole chat.
Actual:   TemplateError: the system prompt is not first
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import transformers
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

TEMPLATE = (
    "{% set roles = messages | map(attribute='role') | list %}"
    "{% if 'user' not in roles %}{{ raise_exception('the chat has no user') }}{% endif %}"
    "{% if 'system' in roles[1:] %}{{ raise_exception('the system prompt is not first') }}"
    "{% endif %}{% for m in messages %}[{{ m.role }}]"
    "{{ m.content if m.content is string else m.content | map(attribute='text') | join }};"
    "{% endfor %}{{ '[assistant]' if add_generation_prompt }}"
)


def qwen35_processor(folder):
    """Build Qwen3.5's processor with one token a byte, so that nothing is downloaded."""
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    marks = ["<|vision_start|>", "<|image_pad|>", "<|video_pad|>", "<|vision_end|>"]
    tokenizer.add_tokens(marks, special_tokens=True)
    tokenizer.chat_template = TEMPLATE
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, TEMPLATE)


def test_a_row_may_have_a_system_prompt(tmp_path):
    turns = {"system": "Be exact.", "user": "Colour?", "assistant": "Red."}
    chat = [{"role": role, "content": text} for role, text in turns.items()]
    file = str(tmp_path / "train.parquet")
    pd.DataFrame({"messages": [chat[1:], chat]}).to_parquet(file)
    processor, config = qwen35_processor(tmp_path), {"pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(file, processor.tokenizer, config, processor)

    for number, start in enumerate(("", "[system]Be exact.;")):
        text = processor.decode(dataset[number]["input_ids"])

        assert text == start + "[user]Colour?;[assistant]Red.;", text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_row_may_have_a_system_prompt(Path(folder))
