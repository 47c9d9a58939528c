"""The inference server, as VERL's agent loops call it."""

from typing import Any

from pixelproof.model.tensors import Request
from pixelproof.processors.chat import TURN_END, turns_in
from pixelproof.processors.clips import fetched_clip
from pixelproof.stand_ins.answers import SCRIPT


class Server:
    async def generate(
        self,
        request_id: str,
        *,
        prompt_ids: list[int],
        image_data: Any = None,
        video_data: Any = None,
        **_: Any,
    ) -> Any:
        from verl.workers.rollout.replica import TokenOutput

        # Copies: the tool loop goes on adding to the lists that it passed.
        images, clips = tuple(image_data or ()), tuple(map(fetched_clip, video_data or ()))
        ids = [*SCRIPT.answer(Request(turns_in(prompt_ids), images, clips)).encode(), TURN_END]
        return TokenOutput(
            token_ids=ids, log_probs=[0.0] * len(ids), extra_fields={"global_steps": 0}
        )

    async def sleep(self, *_: Any, **__: Any) -> None:
        """There is no cache to free, and no request is ever under way."""

    wake_up = abort_all_requests = resume_generation = clear_kv_cache = sleep
