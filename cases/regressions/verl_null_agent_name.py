"""When only some data files have the column `agent_name`, the other files' rollouts fail.

The dataset fills the column with nulls, and the worker looks for an agent with the name None.

Versions: verl 0.9.1; also verl 0.8.0
Expected: An answer for both rows. The one without a name gets the default agent.
Actual:   AssertionError: Agent loop None not registered
"""

import asyncio
import tempfile
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pandas as pd
from omegaconf import OmegaConf
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast
from verl import DataProto
from verl.experimental.agent_loop import AgentLoopWorker
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.utils.tensordict_utils import get_tensordict
from verl.workers.rollout.replica import TokenOutput


def open_dataset(*paths):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": paths[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        return RLHFDataset(list(map(str, paths)), None, config)


def worker_of(worker_class):
    """Build a worker with the default settings, whose model always answers with the token 7."""
    worker = object.__new__(worker_class)
    worker.config = OmegaConf.load(files("verl.trainer.config") / "_generated_ppo_trainer.yaml")
    worker.rollout_config = worker.config.actor_rollout_ref.rollout
    worker.llm_client = mock.AsyncMock()
    worker.llm_client.generate.return_value = TokenOutput(token_ids=[7])
    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    worker.tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
    worker.tokenizer.chat_template = "{% for m in messages %}?{% endfor %}"
    worker.processor = worker.hf_model_type = worker.reward_loop_worker_handles = None
    worker.dataset_cls, worker.distillation_enabled = RLHFDataset, False
    worker.tools, worker.mm_processor_kwargs, worker.background_tasks = [], {}, set()
    return worker


async def first_tokens_of_answers(rows):
    if not find_spec("verl.trainer.ppo.v1"):  # before 0.9
        batch = DataProto.from_single_dict(collate_fn(rows))
        output = await worker_of(AgentLoopWorker).generate_sequences(batch)
        return output.batch["responses"][:, 0].tolist()
    from verl.trainer.ppo.v1 import agent_loop_tq

    worker = worker_of(agent_loop_tq.AgentLoopWorkerTQ.__ray_actor_class__)
    queue, log = mock.AsyncMock(), mock.Mock()
    with mock.patch.multiple(agent_loop_tq, tq=queue, logger=log):
        await worker.generate_sequences(get_tensordict(collate_fn(rows), {"global_steps": 1}))
        await asyncio.gather(*worker.background_tasks)
    for call in log.error.call_args_list:  # the worker only logs a rollout's error
        raise call.kwargs["exc_info"][1]
    stored = [call.kwargs["fields"] for call in queue.async_kv_batch_put.call_args_list]
    return [int(fields["responses"][0][0]) for fields in stored]


def test_a_row_without_an_agent_name_gets_the_default(tmp_path):
    row = {"prompt": [{"role": "user", "content": "Hi."}]}
    pd.DataFrame([{**row, "agent_name": "single_turn_agent"}]).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame([row]).to_parquet(tmp_path / "b.parquet")
    dataset = open_dataset(tmp_path / "a.parquet", tmp_path / "b.parquet")
    rows = [{**dataset[number], "uid": str(number)} for number in range(2)]

    tokens = asyncio.run(first_tokens_of_answers(rows))

    assert tokens == [7, 7], f"the answers start with {tokens}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_row_without_an_agent_name_gets_the_default(Path(folder))
