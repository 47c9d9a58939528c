"""Stand-ins for what lies beyond VERL: the inference server, the reward and the queue service."""

import json
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from pixelproof import Job, Request, RowInput, chat
from pixelproof.model.tensors import Turn
from pixelproof.processors.chat import TOOLS_PROMPT, TURN_END, decode, turns_in
from pixelproof.targets.qwen_video import fetched_clip
from pixelproof.targets.qwen_vl_utils import part_of

SERIAL_WIDTH = 4
TOOL = "look"


class ScriptedServer:
    """Answers each rollout with its serial number, and calls the tool while it has replies.

    That number is how a trained row is traced to what the server was sent for it.
    """

    def __init__(self) -> None:  # not a dataclass, which Hydra would turn into configuration
        self.replies: dict[int, list[dict[str, Any]]] = {}  # by row
        self.serials: dict[str, int] = {}  # by request id
        self.requests: dict[int, Request] = {}  # the latest, by serial
        self.finished: set[int] = set()  # serials whose tool has nothing more to say

    def start(self, job: Job) -> None:
        self.replies = {row.id: tool_replies(row) for row in job.rows}
        self.serials, self.requests, self.finished = {}, {}, set()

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

        serial = self.serials.setdefault(request_id, len(self.serials))
        clips = tuple(map(fetched_clip, video_data or ()))
        # A copy: the tool loop goes on adding to the list that it passed.
        self.requests[serial] = Request(turns_in(prompt_ids), tuple(image_data or ()), clips)
        text = f"{serial:0{SERIAL_WIDTH}d}"
        if (
            Turn("system", TOOLS_PROMPT) in self.requests[serial].turns
            and serial not in self.finished
        ):
            call = json.dumps({"name": TOOL, "arguments": {"serial": text}})
            text += f"<tool_call>{call}</tool_call>"
        return TokenOutput(token_ids=[*text.encode(), TURN_END], log_probs=None)

    def next_reply(self, row: int, serial: int) -> dict[str, Any]:
        reply = self.replies[row].pop(0)
        if not self.replies[row]:
            self.finished.add(serial)
        return reply

    def request_for(self, response_ids: Any) -> Request:
        serial = decode(response_ids[:SERIAL_WIDTH].tolist())
        unknown = Request((Turn("user", "nothing that the server was asked"),), ())
        return self.requests.get(int(serial), unknown) if serial.isdecimal() else unknown


SERVER = ScriptedServer()  # a worker makes one call at a time


def tool_replies(row: RowInput) -> list[dict[str, Any]]:
    """Return the arguments of a ToolResponse for each of the row's tool messages."""
    replies = []
    for message in chat(row, part_of):
        if message["role"] == "tool":
            images = [part["image"] for part in message["content"] if part["type"] == "image"]
            text = "".join(part.get("text", "") for part in message["content"])
            replies.append({"text": text, "image": images} if images else {"text": text})
    return replies


def reward_service() -> Any:
    """Stand in for the remote worker that runs a user's reward function: it echoes the truth."""

    async def score(data: Any) -> dict[str, Any]:
        truth = data.non_tensor_batch["reward_model"][-1]["ground_truth"]
        return {"reward_score": float(truth), "reward_extra_info": {}}

    return SimpleNamespace(compute_score=SimpleNamespace(remote=score))


@dataclass
class QueueService:
    """Has the functions of `transfer_queue` that the worker calls, and keeps what it is given."""

    batches: list[Any] = field(default_factory=list)

    def init(self) -> None:
        """There is nothing to connect to."""

    async def async_kv_put(self, **_: Any) -> None:
        """A prompt's status needs no keeping: one that fails has no row."""

    async def async_kv_batch_put(self, fields: Any, **_: Any) -> None:
        self.batches.append(fields)
