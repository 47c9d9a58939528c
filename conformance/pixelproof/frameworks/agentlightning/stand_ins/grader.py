"""A user's service on the loopback, which grades an agent's answers and is its tool."""

import base64
import io
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from PIL import Image

from pixelproof.api.observation import Returned
from pixelproof.simulator.answers import NAME_LENGTH, SCRIPT
from pixelproof.simulator.reward import grade


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = _tool_reply(body) if self.path == "/tool" else _score(body)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        """Stay out of the framework's output."""


def _score(body: dict[str, Any]) -> float:
    return grade(Returned(body["row"], reward=body["truth"]), body["answer"])


def _tool_reply(body: dict[str, Any]) -> list[dict[str, Any]]:
    reply = SCRIPT.tool_reply(body["row"], body["answer"][:NAME_LENGTH])
    urls = map(_data_url, reply.get("image", []))
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*images, {"type": "text", "text": reply["text"]}]


def _data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def start_grader() -> str:
    """Start the service, and return its URL."""
    server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
    server.socket.listen(64)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"
