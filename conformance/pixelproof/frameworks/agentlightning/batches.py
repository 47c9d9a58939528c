"""From an agent's turns to the training batch."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from pixelproof import Call, Job, Processor, Request, Returned, RowInput, framework
from pixelproof.frameworks.agentlightning.own_server import Episode, episode_recorder, requests_of
from pixelproof.processors.chat import PAD, decode
from pixelproof.processors.qwen import Qwen
from pixelproof.simulator.engine_loaders import loader_of
from pixelproof.simulator.job_process import installing_stand_ins


def training_processor(processor: Processor) -> Any:
    """Load a processor as the trainer does. VERL's loader takes only some families."""
    from verl.utils import hf_processor

    loaded = hf_processor(processor.folder()) if isinstance(processor, Qwen) else processor.load()
    if loaded is None:
        raise RuntimeError("verl.utils.hf_processor could not load a Qwen processor")
    return loaded


def batch_reader(processor: Processor) -> Callable[..., list[Returned]]:
    """Make the function that turns rollouts into a training batch, and reports its rows."""
    import torch
    from agentlightning.verl.rollout_adapter import RolloutAdapter

    settings = {"max_response_length": 16, "pad_token_id": PAD, "device": torch.device("cpu")}
    if "processor" in inspect.signature(RolloutAdapter).parameters:  # from 1.0.2
        settings["processor"] = training_processor(processor)

    def returned(row: Any, inputs: Any) -> Returned:
        mask = row["attention_mask"]
        tokens = processor.tokens(
            row["input_ids"], attention_mask=mask, position_ids=row["position_ids"]
        )
        prompt = range(int(mask[: len(row["prompts"])].sum()))
        number = int(decode(row["responses"][row["responses"] != PAD].tolist()))
        return processor.read(number, inputs, tokens._replace(limited=prompt))._replace(
            dropped=bool(row["is_drop_mask"]), reward=float(row["token_level_scores"].sum())
        )

    def read(rollouts: list[Any], limit: int | None = None) -> list[Returned]:
        lengths = [
            len(turn.prompt["token_ids"]) for rollout in rollouts for turn in rollout.triplets
        ]
        if not lengths:  # no turn was answered, which the adapter rightly refuses
            return []
        with framework():
            adapter = RolloutAdapter(
                max_prompt_length=limit or max(lengths),
                trace_aggregator_level="transition",
                **settings,
            )
            batch, _ = adapter.get_train_data_batch(rollouts)
        inputs = batch.non_tensor_batch.get("multi_modal_inputs", [None] * len(batch))
        return [returned(batch.batch[index], inputs[index]) for index in range(len(batch))]

    return read


def by_conversation(rows: list[RowInput]) -> list[list[RowInput]]:
    return [list(turns) for _, turns in groupby(rows, lambda row: row.conversation)]


def train_batch(processor: Processor) -> Call:
    from agentlightning.verl.agl_rollout_manager import CompletedRollout, Triplet

    read = batch_reader(processor)

    def turn(row: RowInput) -> Any:
        return Triplet(
            prompt={"token_ids": processor.prompt_ids(row)},
            response={"token_ids": list(row.answer.encode()), "log_probs": None},
            image_urls=[image.value for image in row.images] or None,
        )

    def rollout(number: int, rows: list[RowInput]) -> Any:
        return CompletedRollout(
            rollout_id=f"r{number}",
            data_id=f"d{number}",
            step=0,
            sample_idx_in_step=number,
            enqueue_time=0,
            final_reward=rows[0].reward,
            triplets=list(map(turn, rows)),
        )

    def call(job: Job) -> Iterator[Returned]:
        for shard in job.shards:
            rollouts = [rollout(n, rows) for n, rows in enumerate(by_conversation(shard))]
            yield from read(rollouts, job.limit)

    return call


def through_engine(processor: Processor, engine: str) -> Call:
    """Let an inference engine's own loader open each request, and report what it saw."""
    with installing_stand_ins():
        load = loader_of(engine)
    call = through_server(processor)

    def seen(row: RowInput) -> Request | None:
        """Return None if the engine refuses an image, since the row then has no rollout."""
        with suppress(Exception):
            return Request(row.messages, tuple(load(image.value) for image in row.images))
        return None

    def with_requests(job: Job) -> list[Returned]:
        requests: dict[int | None, Request | None] = {row.id: seen(row) for row in job.rows}
        return [row._replace(request=requests.get(row.id)) for row in call(job)]

    return with_requests


def through_server(processor: Processor) -> Call:
    record, read = episode_recorder(), batch_reader(processor)

    def episode(turns: list[RowInput]) -> Episode:
        requests = (request for row in turns for request in requests_of(row, processor))
        return Episode(requests, turns[0].reward)

    return lambda job: read(record(list(map(episode, by_conversation(job.rows)))), job.limit)


def trains_on_images() -> bool:
    """Whether a checkout's adapter knows of images, though it may still say 1.0.1."""
    from agentlightning.verl import rollout_adapter

    return "multi_modal_inputs" in inspect.getsource(rollout_adapter)
