"""Of two turns that differ only in their picture, the first is taken for a retry and lost.

Versions: agentlightning 1.0.2
Expected: Two turns to train on, a red one and a blue one.
Actual:   AssertionError: training gets the colours [(0, 0, 255)]
"""

import base64
import io
import socket
import threading
from contextlib import contextmanager

import uvicorn
from agentlightning.schemas import DEFAULT_ATTEMPT_ID, EventCreate
from agentlightning.server.app import create_app
from agentlightning.verl.agl_rollout_manager import AglRolloutManager
from agentlightning.verl.rollout_adapter import _load_pil_image
from PIL import Image


@contextmanager
def rollout_manager():
    """Start Agent Lightning's server on the loopback, and yield the trainer's client of it."""
    proxy = {"model_name": "m", "train": {"temperature": 1}, "val": {"temperature": 1}}
    server = uvicorn.Server(uvicorn.Config(create_app({"key": "k", "default_proxy": proxy})))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield AglRolloutManager(agl_base_url=url, agl_key="k", model="m", step=0)
        finally:
            server.should_exit = True
            thread.join()


def record_turn(manager, rollout, url, prompt_ids):
    """Post what the proxy records of one request with one image."""
    content = [{"type": "image_url", "image_url": {"url": url}}]
    request = {"messages": [{"role": "user", "content": content}]}
    response = {"prompt_token_ids": prompt_ids, "choices": [{"token_ids": [9]}]}
    event = EventCreate(event_type="model_request", data={"request": request, "response": response})
    manager._post_event(rollout.rollout_id, DEFAULT_ATTEMPT_ID, event)


def test_turns_that_differ_only_in_their_picture_are_both_kept():
    with rollout_manager() as manager:
        [rollout] = manager._create_rollouts({"task": ["Click."]}, is_train=True)
        for colour in ("red", "blue"):
            file = io.BytesIO()
            Image.new("RGB", (56, 56), colour).save(file, "PNG")
            url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
            record_turn(manager, rollout, url, prompt_ids=[1, 2, 3])  # pixels are not in the ids
        done = manager._build_completed_rollout(rollout, manager._get_rollout(rollout.rollout_id))

    colours = [_load_pil_image(turn.image_urls[0]).getpixel((0, 0)) for turn in done.triplets]
    assert colours == [(255, 0, 0), (0, 0, 255)], f"training gets the colours {colours}"


if __name__ == "__main__":
    test_turns_that_differ_only_in_their_picture_are_both_kept()
