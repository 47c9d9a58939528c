"""A user's own RL job, from `main_ppo` to its rewards. Only a job's process imports this."""

import asyncio
import threading
import traceback
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

from pixelproof.frameworks.verl.stand_ins import device
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins
from pixelproof.worker import network

with installing_stand_ins():
    device.install()

from torchdata.stateful_dataloader import StatefulDataLoader
from verl.checkpoint_engine import CheckpointEngineManager
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.trainer import main_ppo
from verl.utils.dataset import rl_dataset
from verl.workers.rollout.replica import TokenOutput

from pixelproof.api.data_format import ROW, RehearsalSample
from pixelproof.api.errors import lacks
from pixelproof.audit import user_files
from pixelproof.audit.readers.verl import as_launched, made_rows
from pixelproof.audit.readers.verl.outcomes import NEEDS_NETWORK, Rollout
from pixelproof.audit.readers.verl.rewards import Refused, answer_ids, is_finite
from pixelproof.frameworks.verl.job_settings import IMPORTED_LATE
from pixelproof.frameworks.verl.stand_ins import empty_ranks, llm_server
from pixelproof.processors.chat import spans_in
from pixelproof.processors.clip_tensors import fetched_clip
from pixelproof.processors.qwen import FRAMES
from pixelproof.simulator.events import report
from pixelproof.worker.failures import failure_of

_LOADING_USERS_CODE = {"load_reward_manager", "load_all_tools"}


class Now:
    """The job, and its one running rollout."""

    rollout: Rollout | None = None
    worker: Any = None
    sample: RehearsalSample
    is_set_up = True  # or we have refused its reward or its tools a connection as they were loaded
    turn = asyncio.Lock()


def _refuse(why: str) -> None:
    if Now.rollout is None:
        raise PermissionError(why)
    Now.rollout.unchecked = why
    raise Refused(why)


def _refuse_network(host: str) -> None:
    """`--allow-remote` is for the model and the media, which come before the server is asked."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
    if callers & _LOADING_USERS_CODE:
        Now.is_set_up = False
        raise PermissionError(NEEDS_NETWORK)
    is_users = Now.rollout and Now.rollout.tokens
    if is_users or not Now.sample.allow_remote or Path(host).is_absolute():  # a Unix socket
        _refuse(NEEDS_NETWORK)


def _refuse_tool(*_: Any, **__: Any) -> None:
    _refuse("the agent loop calls a tool by itself, and the audit never calls one")


class AnyModel(llm_server.LlmServer):
    """Gives each prompt the same answer, within the limits that VERL sets for its engines."""

    async def generate(self, request_id: str, **request: Any) -> Any:
        assert Now.rollout
        config, length = Now.worker.rollout_config, len(request["prompt_ids"])
        Now.rollout.tokens = Now.rollout.tokens or length
        Now.rollout.rates = [fetched_clip(clip).rate for clip in request.get("video_data") or ()]
        if config.max_model_len and length >= config.max_model_len:
            raise ValueError(
                f"{length} tokens leave no room in max_model_len={config.max_model_len}"
            )
        if config.limit_images and len(request.get("image_data") or ()) > config.limit_images:
            raise ValueError(f"the prompt has more images than limit_images={config.limit_images}")
        ids = answer_ids(Now.worker.tokenizer, config.response_length)
        return TokenOutput(
            token_ids=ids, log_probs=[0.0] * len(ids), extra_fields={"global_steps": 0}
        )


def _hook_rollouts(run: Callable[..., Any]) -> Callable[..., Any]:
    """Run one rollout at a time, so that all that happens belongs to it, and report each."""

    @wraps(run)
    async def hooked(worker: Any, *args: Any, **row: Any) -> Any:
        try:
            async with Now.turn:
                Now.worker, Now.rollout = worker, Rollout(int(row[ROW]))
                for tool in worker.tools or ():
                    vars(tool).update(dict.fromkeys(("create", "execute", "call"), _refuse_tool))
                return await _reported(Now.rollout, run(worker, *args, **row))
        finally:
            await asyncio.sleep(0)
            async with Now.turn:  # an error may end the job, so it waits for the other rows
                pass

    return hooked


async def _reported(rollout: Rollout, running: Any) -> Any:
    try:
        return await running
    except (Exception, Refused) as error:
        if isinstance(error, Refused):
            error = RuntimeError(error)
        names = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
        rollout.failure, rollout.in_reward = failure_of(error), "compute_score" in names
        if user_files.explains(rollout.failure.summary):
            rollout.unchecked = user_files.NEEDS_FILES
        raise error
    finally:
        if not Now.is_set_up:  # a score may then come from a fallback
            rollout.unchecked = NEEDS_NETWORK
        Now.rollout = None
        report(rollout)


def _hook_positions(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Note how long each clip lasts in a model whose temporal positions count seconds."""

    @wraps(compute)
    def hooked(worker: Any, ids: Any, mask: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        positions = compute(worker, ids, mask, inputs, *args, **kwargs)
        vision = getattr(worker.model_config.hf_config, "vision_config", None)
        ticks = getattr(vision, "tokens_per_second", None)
        if ticks and Now.rollout and "video_grid_thw" in inputs:
            spans = spans_in(ids[0].numpy(), worker.processor.video_token_id)
            times = (positions[0, -3, span.start : span.stop] for span in spans)
            grids = inputs["video_grid_thw"].tolist()
            Now.rollout.clips = [
                (FRAMES * (grid[0] - 1), float(clip_times.max() - clip_times.min()) / ticks)
                for grid, clip_times in zip(grids, times, strict=False)
            ]
        return positions

    return hooked


def _hook_scores(compute: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(compute)
    async def hooked(worker: Any, outputs: Any, *args: Any, **kwargs: Any) -> None:
        await compute(worker, outputs, *args, **kwargs)
        if Now.rollout:
            score = outputs[-1].reward_score
            Now.rollout.has_score = score is not None
            Now.rollout.bad_score = "" if is_finite(score) else repr(score)[:50]

    return hooked


class SampleOf:
    """The sample's rows, with their numbers, out of all that its files have."""

    def __init__(self, dataset: Any) -> None:
        numbers, self._dataset = Now.sample.numbers, dataset
        if Now.sample.file_rows:
            indexes = made_rows.index_by_row(dataset, sum(Now.sample.file_rows)) or {}
            if not numbers.keys() <= indexes.keys():
                raise lacks("a way to find the rows among those of your dataset class")
        else:
            indexes = {row: index for index, row in enumerate(dataset.dataframe[ROW])}
        self._rows = sorted((indexes[row], numbers[row]) for row in numbers.keys() & indexes.keys())

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: int) -> Any:
        at, number = self._rows[place]
        return {**self._dataset[at], ROW: number}


def _hook_loader(start: Callable[..., None]) -> Callable[..., None]:
    def hooked(loader: Any, dataset: Any, sampler: Any = None, **settings: Any) -> None:
        start(loader, SampleOf(dataset), **settings)

    return hooked


def _number_rows(rows_by_file: dict[str, int]) -> None:
    """Have the trainer open the user's class as the pass over the rows has done."""
    made_rows.watch_loading()
    get_class = rl_dataset.get_dataset_class

    def opener(config: Any) -> Callable[..., Any]:
        return lambda **given: made_rows.numbered(partial(get_class(config), **given), rows_by_file)

    rl_dataset.get_dataset_class = opener


def _end_after_rollouts(manager: Any) -> None:
    """A trainer puts its engines to sleep at the start, and again when it turns to the weights."""
    if Now.worker:
        report(None)
        threading.Event().wait()


with installing_stand_ins():
    llm_server.register(AnyModel)
    empty_ranks.install()
    AgentLoopWorker._run_agent_loop = _hook_rollouts(AgentLoopWorker._run_agent_loop)
    AgentLoopWorker._compute_position_ids = _hook_positions(AgentLoopWorker._compute_position_ids)
    AgentLoopWorker._compute_score = _hook_scores(AgentLoopWorker._compute_score)
    CheckpointEngineManager.sleep_replicas = _end_after_rollouts
    StatefulDataLoader.__init__ = _hook_loader(StatefulDataLoader.__init__)
import_ahead(*IMPORTED_LATE)


def rehearse(small: Any, launched: Any, is_complete: bool, sample: RehearsalSample) -> None:
    """Run the small job, once VERL has accepted the one that the user launches."""
    Now.sample = sample
    user_files.protect(sample.scratch)
    network.keep_local(_refuse_network, own_servers_only=True)
    if sample.file_rows:
        _number_rows(dict(zip(sample.files, sample.file_rows, strict=True)))
    with user_files.owning_up():
        as_launched.check_names(launched)
        if is_complete:
            as_launched.check_sizes(launched)
        main_ppo.main(small)
