"""An inference server with OpenAI's chat API, on the loopback. It also grades agents' answers."""

import json
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from PIL import Image

from pixelproof.model.job import Returned
from pixelproof.model.scenario import MARK
from pixelproof.model.tensors import Request, Turn
from pixelproof.processors.base import Processor
from pixelproof.processors.chat import TURN_END, encode_prompt
from pixelproof.stand_ins.answers import SCRIPT
from pixelproof.stand_ins.engines import loader_of
from pixelproof.stand_ins.reward import grade

GRADER = "/grade"


def start_server(processor: Processor) -> str:
    """Start the server, and return its host and port."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            try:
                status, reply = (
                    200,
                    _graded(body) if self.path == GRADER else _chat(body, processor),
                )
            except (OSError, ValueError) as error:  # of Pillow, and of vLLM
                print(f"cannot read an image: {error}", file=sys.stderr)
                status, reply = 400, {"error": {"message": str(error)}}
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            """Stay out of the framework's output."""

    server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
    server.socket.listen(64)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


def _graded(body: dict[str, Any]) -> float:
    return grade(Returned(body["row"], reward=body["truth"]), body["answer"])


def _chat(body: dict[str, Any], processor: Processor) -> dict[str, Any]:
    turns, images, load = list[Turn](), list[Image.Image](), loader_of()
    for message in body["messages"]:
        parts = message["content"]
        images += (load(part["image_url"]["url"]) for part in parts if "image_url" in part)
        turns.append(Turn(message["role"], "".join(part.get("text", MARK) for part in parts)))
    answer = SCRIPT.answer(Request(tuple(turns), tuple(images)))
    prompt = encode_prompt(turns, (processor.count_tokens(image.size) for image in images))
    choice = {"message": {"content": answer}, "token_ids": [*answer.encode(), TURN_END]}
    return {"prompt_token_ids": prompt, "choices": [choice]}
