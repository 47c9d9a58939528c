"""The framework's own pass over a dataset, with nothing checked: what an audit is measured by."""

import json
import sys
from pathlib import Path


def verl(file):
    from pixelproof.targets.verl.rl import rl_dataset_opener, vision_reader

    dataset, read = rl_dataset_opener()([file], max_prompt_length=32_768), vision_reader()
    for index in range(len(dataset)):
        read(dataset[index]["raw_prompt"])


def agentlightning(file):
    from agentlightning.verl.rollout_adapter import RolloutAdapter

    from pixelproof import Ref, RowInput
    from pixelproof.targets.agentlightning import chat_recorder, prompt_ids, training_processor

    ids = prompt_ids(RowInput(0, "Go on.", [Ref("", None, (640, 480), {})], "", 0), "qwen")
    record = chat_recorder()
    adapter = RolloutAdapter(
        max_prompt_length=len(ids), max_response_length=16, device="cpu", pad_token_id=256,
        trace_aggregator_level="transition", processor=training_processor("qwen"),
    )  # fmt: skip
    lines = Path(file).read_text(encoding="utf-8").splitlines()
    chats = [[(number, json.loads(line)["messages"], ids)] for number, line in enumerate(lines)]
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
