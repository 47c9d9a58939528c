"""Agent Lightning's own server, on the loopback, and the manager that talks to it."""

import socket
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pixelproof import Processor, RowInput, chat, framework

KEY = "pixelproof"


@cache
def server_url() -> str:
    proxy = {"model_name": "m", "train": {"temperature": 1}, "val": {"temperature": 1}}
    return start_server({"key": KEY, "default_proxy": proxy | {"include_log_probs": False}})


def start_server(config: Any) -> str:
    """Serve Agent Lightning's application on a free port, and return its URL."""
    import uvicorn
    from agentlightning.server.app import create_app

    app = create_app(config)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=3600))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise RuntimeError("Agent Lightning's server did not start")
        time.sleep(0.01)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def rollout_manager() -> Any:
    from agentlightning.verl.agl_rollout_manager import AglRolloutManager

    return AglRolloutManager(agl_base_url=server_url(), agl_key=KEY, model="m", step=0)


def model_request(messages: Any, prompt_ids: list[int], answer: str) -> dict[str, Any]:
    """Return what the proxy records of one request to the inference server."""
    response = {"prompt_token_ids": prompt_ids, "choices": [{"token_ids": list(answer.encode())}]}
    return {"request": {"messages": messages}, "response": response, "http_status": 200}


def requests_of(row: RowInput, processor: Processor) -> list[dict[str, Any]]:
    """Act out one turn, which may fail, be retried or get no answer. Return the proxy's records."""
    for path, content in row.saves:
        Path(path).write_bytes(content)
    messages = chat(row, lambda image: {"type": "image_url", "image_url": {"url": image.value}})
    failed = {
        "request": {"messages": messages},
        "response": {"error": {"message": "overloaded"}},
        "http_status": 503,
        "status": "error",
    }
    answer = "" if row.ending == "empty" else row.answer
    answered = model_request(messages, processor.prompt_ids(row), answer)
    return {"failed": [failed], "retried": [failed, answered]}.get(row.ending, [answered])


class Episode(NamedTuple):
    """What one agent did."""

    requests: Iterable[dict[str, Any]]  # made one at a time, as its turns go by
    reward: float = 1.0


def episode_recorder() -> Callable[[list[Episode]], list[Any]]:
    """Make the function that posts each episode's events as the proxy would, for its rollout."""
    from agentlightning.schemas import DEFAULT_ATTEMPT_ID, EventCreate

    manager = rollout_manager()
    create, post = manager._create_rollouts, manager._post_event
    complete = manager._build_completed_rollout

    def record(episodes: list[Episode]) -> list[Any]:
        completed = []
        with framework():
            queued = create({"n": list(range(len(episodes)))}, is_train=True)
            for rollout, episode in zip(queued, episodes, strict=True):
                for request in episode.requests:
                    event = EventCreate(event_type="model_request", data=request)
                    post(rollout.rollout_id, DEFAULT_ATTEMPT_ID, event)
                reward = EventCreate(event_type="reward", data={"value": episode.reward})
                post(rollout.rollout_id, DEFAULT_ATTEMPT_ID, reward)
                completed.append(complete(rollout, manager._get_rollout(rollout.rollout_id)))
                manager._delete_rollout(rollout.rollout_id)
        return completed

    return record
