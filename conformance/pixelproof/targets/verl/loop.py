"""From a data file through the agent loop, which makes the model's input from 0.7 on."""

import asyncio
import inspect
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib import util
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from pixelproof import Call, Job, Processor, Returned, RowInput, framework, write_data
from pixelproof.targets.verl.config import configured, ppo_config
from pixelproof.targets.verl.event_loop import run_async
from pixelproof.targets.verl.rl import ROW, item_tokens, rl_record, verl_processor
from pixelproof.targets.verl.stand_ins import (
    SERVER,
    TOOL,
    QueueService,
    reward_service,
    tool_replies,
)

Limited = Literal["prompt", "filter", "response"]  # what `Job.limit` is given to
SHORT_RESPONSE = 16  # ample without tools


@dataclass(frozen=True)
class Rollouts:
    """The trainer's steps up to the training batch, with its default configuration."""

    processor: Processor
    limited: Limited = "prompt"

    def connect(self) -> None:
        """Import and build all that a call needs, so that a failure there is no finding."""
        agent_loop_worker(WorkerSettings(self.processor.folder(), 512, SHORT_RESPONSE, tools=False))

    def prompts(self, job: Job) -> dict[str, Any] | None:
        """Read the data files into one batch. Return None if no row is left."""
        from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

        files = write_data(job, partial(loop_record, inline=job.inline))
        limit = None if self.limited == "response" else job.limit
        settings = {
            "filter_overlong_prompts": self.limited == "filter",
            "max_prompt_length": limit or self.processor.ample_length(job),
        }
        config, processor = (
            configured(data_config(), settings),
            verl_processor(self.processor.folder()),
        )
        with framework(files):
            dataset = RLHFDataset(files, processor.tokenizer, config, processor)
            items = [dataset[index] for index in range(len(dataset))]
            if not items:
                return None
            batch = collate_fn(items)
        return batch | {"uid": np.array([f"row{number}" for number in batch[ROW]], dtype=object)}

    def settings(self, job: Job) -> "WorkerSettings":
        """Give the limit to one part only, so that the rows which the filter keeps can be seen."""
        ample, tools = self.processor.ample_length(job), any(map(tool_replies, job.rows))
        limits = {"prompt": ample, "response": ample if tools else SHORT_RESPONSE}
        if job.limit:
            limits[self.limited] = job.limit
        return WorkerSettings(self.processor.folder(), limits["prompt"], limits["response"], tools)

    def batch(self, job: Job) -> Any:
        """Return the training batch as a DataProto, or None if no row is left."""
        from verl import DataProto

        prompts = self.prompts(job)
        if prompts is None:
            return None
        worker = agent_loop_worker(self.settings(job))
        SERVER.start(job)
        with framework():
            asked = DataProto.from_single_dict(prompts)
            kept = asked.select(non_tensor_batch_keys=[ROW, "reward_model"], deepcopy=True)
            return kept.union(run_async(worker.generate_sequences(asked)))

    def returned(self, item: Mapping[str, Any]) -> Returned:
        """Report one row of a training batch, padded or not."""
        mask, tokens = item.get("attention_mask"), item_tokens(item, self.processor)
        prompt = len(item["prompts"]) if mask is None else int(mask[: len(item["prompts"])].sum())
        limited = range(prompt, tokens.length) if self.limited == "response" else range(prompt)
        row = self.processor.read(
            item[ROW], item["multi_modal_inputs"], tokens._replace(limited=limited)
        )
        return row._replace(request=SERVER.request_for(item["responses"]), reward=reward_of(item))


class WorkerSettings(NamedTuple):
    model: str
    prompt_length: int
    response_length: int
    tools: bool


def loop_record(row: RowInput, *, inline: bool) -> dict[str, Any]:
    return rl_record(row, inline=inline) | {
        "data_source": "pixelproof",
        "agent_name": "tool_agent" if tool_replies(row) else "single_turn_agent",
        "reward_model": {"style": "rule", "ground_truth": str(row.reward)},
        "extra_info": {"index": row.id, "tools_kwargs": {TOOL: {"create_kwargs": {"row": row.id}}}},
    }


def reward_of(item: Mapping[str, Any]) -> float:
    """Return the score on the row's last token, or where there is none yet its ground truth."""
    if "rm_scores" not in item:
        return float(item["reward_model"]["ground_truth"])
    mask, scores = item.get("attention_mask"), item["rm_scores"]
    return float(scores[-1 if mask is None else int(mask[-len(scores) :].sum()) - 1])


@cache
def data_config() -> Any:
    from omegaconf import OmegaConf

    return OmegaConf.create(OmegaConf.to_container(ppo_config().data, resolve=True))


@cache
def tool_file() -> str:
    """Write the tool's configuration in VERL's own format."""
    serial = {"type": "string", "description": "The rollout."}
    parameters = {"type": "object", "properties": {"serial": serial}, "required": []}
    function = {"name": TOOL, "description": "Looks.", "parameters": parameters}
    tool = {
        "class_name": "pixelproof.targets.verl.tool.ScriptedTool",
        "config": {"type": "native"},
        "tool_schema": {"type": "function", "function": function},
    }
    file = Path(tempfile.mkdtemp(), "tools.yaml")
    file.write_text(json.dumps({"tools": [tool]}), encoding="utf-8")
    return str(file)


def worker_config(settings: WorkerSettings) -> Any:
    tools = tool_file() if settings.tools else None
    return configured(
        ppo_config(),
        {
            "actor_rollout_ref.model.path": settings.model,
            "actor_rollout_ref.rollout.multi_turn.tool_config_path": tools,
            "data.max_prompt_length": settings.prompt_length,
            "data.max_response_length": settings.response_length,
        },
    )


@lru_cache(maxsize=32)
def agent_loop_worker(settings: WorkerSettings) -> Any:
    """Build VERL's worker as a plain object, in the way that each release allows."""
    from verl.experimental.agent_loop import agent_loop

    config = worker_config(settings)
    worker = getattr(agent_loop, "AgentLoopWorkerBase", agent_loop.AgentLoopWorker)
    parameters = inspect.signature(worker.__init__).parameters
    if "llm_client" in parameters:  # from 0.8
        return worker(config, SERVER, reward_loop_worker_handles=[reward_service()])
    # Before that, a subclass brings its own client of the server.
    worker = type("Worker", (worker,), {"server_manager": SERVER})
    if "load_balancer_handle" in parameters:  # 0.7.1
        return worker(config, [], None, reward_loop_worker_handles=[reward_service()])
    config.reward_model.use_reward_loop = False  # it would start a Ray actor
    return worker(config, [])


def items_of(batch: Any) -> Iterator[dict[str, Any]]:
    """Yield each row of a DataProto as one dict."""
    for index in range(len(batch)):
        yield {**dict(batch[index].batch.items()), **batch[index].non_tensor_batch}


def agent_loop(processor: Processor, limited: Limited) -> Call:
    rollouts = Rollouts(processor, limited)
    rollouts.connect()

    def call(job: Job) -> list[Returned]:
        batch = rollouts.batch(job)
        return [] if batch is None else list(map(rollouts.returned, items_of(batch)))

    return call


def queue_worker_class(queue: QueueService) -> Any:
    """Load AgentLoopWorkerTQ with a stand-in for its queue, as a plain class.

    Its module is loaded alone, since its package imports the whole trainer.
    """
    import verl

    file = Path(verl.__file__).parent / "trainer" / "ppo" / "v1" / "agent_loop_tq.py"
    spec = util.spec_from_file_location("agent_loop_tq", file)
    assert spec and spec.loader
    module, installed = util.module_from_spec(spec), sys.modules.pop("transfer_queue", None)
    sys.modules["transfer_queue"] = cast(Any, queue)
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules["transfer_queue"]
        if installed:
            sys.modules["transfer_queue"] = installed
    return module.AgentLoopWorkerTQ.__ray_actor_class__


def queue_loop(processor: Processor) -> Call:
    rollouts, queue = Rollouts(processor), QueueService()
    rollouts.connect()
    worker_class = queue_worker_class(queue)
    from verl.utils import tensordict_utils

    @lru_cache(maxsize=32)
    def worker_for(settings: WorkerSettings) -> Any:
        config = worker_config(settings)
        return worker_class(config, SERVER, reward_loop_worker_handles=[reward_service()])

    async def generate(worker: Any, prompts: dict[str, Any]) -> None:
        batch = tensordict_utils.get_tensordict(prompts)
        tensordict_utils.assign_non_tensor_data(batch, "global_steps", 1)
        await worker.generate_sequences(batch)
        await asyncio.gather(*worker.background_tasks)

    def call(job: Job) -> list[Returned]:
        prompts, worker = rollouts.prompts(job), worker_for(rollouts.settings(job))
        queue.batches.clear()
        SERVER.start(job)
        if prompts is not None:
            with framework():
                run_async(generate(worker, prompts))
        items = [{key: stored[key][0] for key in stored.keys()} for stored in queue.batches]  # noqa: SIM118
        # The queue keeps no order: rollouts arrive as they end.
        return [rollouts.returned(item) for item in sorted(items, key=lambda item: item[ROW])]

    return call
