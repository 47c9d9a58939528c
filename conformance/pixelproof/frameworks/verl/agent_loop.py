"""From a data file through the agent loop, which makes the model's input from 0.7 on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pixelproof import Call, Job, Processor, Request, Returned, RowInput, framework, write_data
from pixelproof.api.tensors import Turn
from pixelproof.frameworks.verl.config import ppo_config, tool_file
from pixelproof.frameworks.verl.event_loop import run_async
from pixelproof.frameworks.verl.features import has_server_manager
from pixelproof.frameworks.verl.rl_dataset import ROW, item_tokens, rl_record, verl_processor
from pixelproof.frameworks.verl.stand_ins.llm_server import LlmServer
from pixelproof.processors.chat import decode
from pixelproof.simulator.answers import ANSWER, SCRIPT, TOOL, tool_replies
from pixelproof.simulator.job_process import installing_stand_ins
from pixelproof.simulator.launch_command import configured
from pixelproof.simulator.ray_in_place import actors_in_place

Limited = Literal["prompt", "filter", "response"]  # what `Job.limit` is given to
SHORT_RESPONSE = 16  # ample without tools


@dataclass(frozen=True)
class Rollouts:
    """The trainer's steps up to the training batch, with its default configuration."""

    processor: Processor
    limited: Limited = "prompt"
    engine: str = ""  # whose own code reads each request
    patch_size: int = 0  # for the length filter, in place of the default

    def connect(self) -> None:
        """Import and build all that a call needs, so that a failure there is no finding."""
        folder = self.processor.folder()
        agent_loops(WorkerSettings(folder, 512, SHORT_RESPONSE, False, self.engine))

    def prompts(self, job: Job) -> dict[str, Any] | None:
        """Read the data files into one batch. Return None if no row is left."""
        from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

        files = write_data(job, partial(loop_record, inline=job.inline))
        limit = None if self.limited == "response" else job.limit
        settings = {
            "filter_overlong_prompts": self.limited == "filter",
            "max_prompt_length": limit or self.processor.ample_length(job),
            **({"image_patch_size": self.patch_size} if self.patch_size else {}),
        }
        config = configured(data_config(), settings)
        processor = verl_processor(self.processor.folder())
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
        folder = self.processor.folder()
        return WorkerSettings(folder, limits["prompt"], limits["response"], tools, self.engine)

    def batch(self, job: Job) -> Any:
        """Return the training batch as a DataProto, or None if no row is left."""
        from verl import DataProto

        prompts = self.prompts(job)
        if prompts is None:
            return None
        loops = agent_loops(self.settings(job))
        SCRIPT.start(job, self.processor)
        with framework():
            asked = DataProto.from_single_dict(prompts)
            kept = asked.select(non_tensor_batch_keys=[ROW, "reward_model"], deepcopy=True)
            return kept.union(run_async(_generated(loops, asked)))

    def returned(self, item: Mapping[str, Any]) -> Returned:
        """Report one row of a training batch, padded or not."""
        mask, tokens = item.get("attention_mask"), item_tokens(item, self.processor)
        prompt = len(item["prompts"]) if mask is None else int(mask[: len(item["prompts"])].sum())
        limited = range(prompt, tokens.length) if self.limited == "response" else range(prompt)
        row = self.processor.read(
            item[ROW], item["multi_modal_inputs"], tokens._replace(limited=limited)
        )
        reward = float(item["reward_model"]["ground_truth"])
        request = request_for(item["responses"])
        if request.options:
            request = request._replace(images=tuple(self.processor.as_served(request)))
        return row._replace(request=request, reward=reward)


async def _generated(loops: Any, prompts: Any) -> Any:
    """VERL's manager returns something to await only while an event loop runs."""
    return await loops.generate_sequences(prompts)


class WorkerSettings(NamedTuple):
    model: str
    prompt_length: int
    response_length: int
    tools: bool
    engine: str


def loop_record(row: RowInput, *, inline: bool) -> dict[str, Any]:
    agent = {"agent_name": "tool_agent" if tool_replies(row) else "single_turn_agent"}
    return rl_record(row, inline=inline) | {
        **(agent if row.among_tools or "agent_name" in row.columns else {}),
        "data_source": "pixelproof",
        "reward_model": {"style": "rule", "ground_truth": str(row.reward)},
        "extra_info": {"index": row.id, "tools_kwargs": {TOOL: {"create_kwargs": {"row": row.id}}}},
    }


def request_for(response_ids: Any) -> Request:
    """Return what the server was last sent in the rollout that this response names."""
    name = ANSWER.match(decode(response_ids.tolist()))
    unknown = Request((Turn("user", "nothing that the server was asked"),), ())
    return SCRIPT.requests.get(name[1], unknown) if name else unknown


@cache
def data_config() -> Any:
    from omegaconf import OmegaConf

    return OmegaConf.create(OmegaConf.to_container(ppo_config().data, resolve=True))


def worker_config(settings: WorkerSettings) -> Any:
    tools = tool_file() if settings.tools else None
    return configured(
        ppo_config(),
        {
            "actor_rollout_ref.model.path": settings.model,
            "actor_rollout_ref.rollout.multi_turn.tool_config_path": tools,
            "actor_rollout_ref.rollout.agent.num_workers": 1,
            "data.max_prompt_length": settings.prompt_length,
            "data.max_response_length": settings.response_length,
        },
    )


@lru_cache(maxsize=32)
def agent_loops(settings: WorkerSettings) -> Any:
    """Return VERL's manager. Before 0.8 that needs a cluster of engines, so return one worker."""
    from verl.experimental.agent_loop import agent_loop

    config = worker_config(settings)

    async def from_manager() -> Any:
        server = LlmServer()
        if settings.engine:
            with installing_stand_ins():
                from pixelproof.frameworks.verl.stand_ins.real_vllm import WrapperOfVllm

            server = WrapperOfVllm(config.actor_rollout_ref.rollout, verl_processor(settings.model))
        with actors_in_place():
            return await agent_loop.AgentLoopManager.create(config, server)

    if has_server_manager():
        return run_async(from_manager())
    # A subclass may bring its own client of the server.
    if hasattr(agent_loop, "AgentLoopWorkerBase"):  # 0.7.0
        config.reward_model.use_reward_loop = False  # it would start a Ray actor
        return type("Worker", (agent_loop.AgentLoopWorkerBase,), {"server_manager": LlmServer()})(
            config, []
        )
    return type("Worker", (agent_loop.AgentLoopWorker,), {"server_manager": LlmServer()})(
        config, [], None
    )


def items_of(batch: Any) -> Iterator[dict[str, Any]]:
    """Yield each row of a DataProto as one dict."""
    for index in range(len(batch)):
        yield {**batch[index].non_tensor_batch, **dict(batch[index].batch.items())}


def agent_loop(processor: Processor, limited: Limited, **settings: Any) -> Call:
    rollouts = Rollouts(processor, limited, **settings)
    rollouts.connect()

    def call(job: Job) -> list[Returned]:
        batch = rollouts.batch(job)
        return [] if batch is None else list(map(rollouts.returned, items_of(batch)))

    return call
