"""A dataset row that holds an image as bytes stops the run before any agent gets it.

Versions: agentlightning 1.0.2
Expected: The task holds the image, as bytes or in base64.
Actual:   UnicodeDecodeError: 'utf-8' codec can't decode byte 0x89 in position 0
"""

import base64
import io
import socket
import threading
from contextlib import contextmanager

import uvicorn
from agentlightning.server.app import create_app
from agentlightning.verl.agl_rollout_manager import AglRolloutManager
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


def test_a_task_may_hold_an_image_as_bytes():
    file = io.BytesIO()
    Image.new("RGB", (56, 56), "red").save(file, "PNG")
    png = file.getvalue()

    with rollout_manager() as manager:
        [rollout] = manager._create_rollouts({"image": [png]}, is_train=True)
        task = manager._get_rollout(rollout.rollout_id).input

    spellings = base64.b64encode(png).decode(), base64.urlsafe_b64encode(png).decode()
    assert task["image"] == png or any(each in str(task["image"]) for each in spellings)


if __name__ == "__main__":
    test_a_task_may_hold_an_image_as_bytes()
