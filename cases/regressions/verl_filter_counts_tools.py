"""The length filter counts the job's tools for a row of the single-turn agent, which gets none.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The row is kept: its prompt is 5 tokens, and the limit is 32.
Actual:   AssertionError: the row was dropped
"""

import json
import tempfile
from pathlib import Path
from unittest import mock

import hydra
import pandas as pd
import transformers
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.rl_dataset import RLHFDataset

TOOLS = """
tools:
  - class_name: verl.tools.base_tool.BaseTool
    config: {type: native}
    tool_schema:
      type: function
      function:
        name: zoom
        description: Enlarge a part of the image.
        parameters: {type: object, properties: {}, required: []}
"""


def byte_tokenizer(folder):
    """One token a byte, so that nothing is downloaded. Its template lists the tools."""
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.chat_template = "{{ tools | tojson if tools }}{{ messages[0].content }}"
    return tokenizer


def test_the_filter_keeps_a_row_that_fits(tmp_path):
    row = {"prompt": [{"role": "user", "content": "Look."}], "agent_name": "single_turn_agent"}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    (tmp_path / "tools.yaml").write_text(TOOLS, encoding="utf-8")
    with hydra.initialize_config_module("verl.trainer.config", version_base=None):
        config = hydra.compose("ppo_trainer").data
    config.filter_overlong_prompts, config.max_prompt_length = True, 32
    config.filter_overlong_prompts_workers = None
    config.tool_config_path = str(tmp_path / "tools.yaml")

    cache = {"HF_DATASETS_CACHE": tmp_path / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        dataset = RLHFDataset(str(tmp_path / "train.parquet"), byte_tokenizer(tmp_path), config)

    assert len(dataset) == 1, "the row was dropped"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_the_filter_keeps_a_row_that_fits(Path(folder))
