"""The user's reward on a row, through VERL's own reward worker, with no job around it.

This is quick enough for every row. It only sorts the rows: one that gets no finite score here goes
through the rehearsal, which decides.
"""

import math
import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pixelproof.api.data_format import ROW
from pixelproof.frameworks.verl.event_loop import run_async
from pixelproof.worker import network

ANSWER = "<think>I looked.</think> <answer>\\boxed{1}</answer> #### 1"  # in the usual formats
_REFUSED = "refused"


class Refused(BaseException):
    """Ends what cannot be checked. It is no Exception, so no client tries again."""


class Scored(NamedTuple):
    outcome: str  # the same for rows that fare alike
    is_finite: bool = False
    seconds: float = 0.0


def is_finite(score: Any) -> bool:
    try:
        return math.isfinite(score)
    except (TypeError, ValueError):
        return False


def answer_ids(tokenizer: Any, most: int) -> list[int]:
    return [*tokenizer.encode(ANSWER, add_special_tokens=False), tokenizer.eos_token_id][:most]


class Reward:
    def __init__(self, config: Any, tokenizer: Any) -> None:
        self._config = config
        self._answer = answer_ids(tokenizer, config.actor_rollout_ref.rollout.response_length)
        self._refused_sources: set[str] = (
            set()
        )  # a client that tries again would waste each row's time
        self._source = ""

    def score(self, item: dict[str, Any], prompt_ids: list[int]) -> Scored:
        self._source = str(item.get("data_source"))
        with network.refusing(self._refuse):
            if self._source in self._refused_sources or not self._worker:
                return Scored(_REFUSED)
            start = time.perf_counter()
            try:
                result = run_async(self._worker.compute_score(self._sample(item, prompt_ids)))
            except (Exception, SystemExit, Refused) as error:
                scored = Scored(type(error).__name__)
            else:
                score = result["reward_score"]
                outcome = repr((score is None, sorted(result.get("reward_extra_info") or ())))
                scored = Scored(outcome, is_finite(score))
        is_refused = self._source in self._refused_sources
        return (
            Scored(_REFUSED) if is_refused else scored._replace(seconds=time.perf_counter() - start)
        )

    def _refuse(self, _: object = "", **__: Any) -> None:
        self._refused_sources.add(self._source)
        raise Refused

    @cached_property
    def _worker(self) -> Any:
        """None, if it cannot be set up outside a job."""
        import ray

        async def started() -> Any:
            from verl.experimental.reward_loop.reward_loop import RewardLoopWorker

            return RewardLoopWorker(self._config)

        ray.init = self._refuse  # only a job's process has the stand-in for Ray
        try:
            return run_async(started())
        except (Exception, Refused):
            return None

    def _sample(self, item: dict[str, Any], prompt_ids: list[int]) -> Any:
        """Return what an agent loop of one turn sends to the reward."""
        import torch
        from verl import DataProto

        ids = torch.tensor([prompt_ids + self._answer])
        prompts, responses = ids.split([len(prompt_ids), len(self._answer)], dim=1)
        tensors = {"prompts": prompts, "responses": responses, "input_ids": ids}
        of_loop = {"__num_turns__": 2, "tool_extra_fields": {"turn_scores": [], "tool_rewards": []}}
        columns = {key: np.array([value]) for key, value in (item | of_loop).items() if key != ROW}
        return DataProto.from_dict(tensors | {"attention_mask": torch.ones_like(ids)}, columns)
