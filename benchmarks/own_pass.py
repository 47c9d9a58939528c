"""The framework's own pass over a dataset, with nothing checked: what an audit is measured by."""

import json
import sys
from pathlib import Path

from pixelproof.api.tensors import Turn
from pixelproof.frameworks.agentlightning.batches import training_processor
from pixelproof.frameworks.agentlightning.own_server import Episode, episode_recorder, model_request
from pixelproof.frameworks.qwen_vl_utils import QWEN_LIKE_LOADER
from pixelproof.processors.chat import encode_prompt


def verl(file):
    from pixelproof.frameworks.verl.rl_dataset import rl_dataset_opener, vision_reader

    dataset, read = rl_dataset_opener()([file], max_prompt_length=32_768), vision_reader()
    for index in range(len(dataset)):
        read(dataset[index]["raw_prompt"])


def agentlightning(file):
    from agentlightning.verl.rollout_adapter import RolloutAdapter

    ids = encode_prompt(
        [Turn("user", "<image>Go on.")], [QWEN_LIKE_LOADER.count_tokens((640, 480))]
    )
    record = episode_recorder()
    adapter = RolloutAdapter(
        max_prompt_length=len(ids),
        max_response_length=16,
        device="cpu",
        pad_token_id=256,
        trace_aggregator_level="transition",
        processor=training_processor(QWEN_LIKE_LOADER),
    )
    lines = Path(file).read_text(encoding="utf-8").splitlines()
    chats = [Episode([model_request(json.loads(line)["messages"], ids, "0")]) for line in lines]
    for start in range(0, len(chats), 4):
        adapter.get_train_data_batch(record(chats[start : start + 4]))


def unirl(file):
    from types import SimpleNamespace

    from unirl.data.data_source import MultimodalRLDataSource

    run = SimpleNamespace(data_path=file, eval_data_path=None, seed=0)
    source = MultimodalRLDataSource(
        SimpleNamespace(run=run, algorithm=SimpleNamespace(prompts_per_rollout=8))
    )
    for _ in range(source.num_prompts // 8):
        source.get_samples(8).parts[1].primitives["image"].to_pils()


if __name__ == "__main__":
    {"verl": verl, "agentlightning": agentlightning, "unirl": unirl}[sys.argv[1]](sys.argv[2])
