"""A user's grading service, on the loopback. Agents send it their answers."""

import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

from pixelproof.api.observation import Returned
from pixelproof.simulator.reward import grade


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        score = grade(Returned(body["row"], reward=body["truth"]), body["answer"])
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(score).encode())

    def log_message(self, *_: object) -> None:
        """Stay out of the framework's output."""


def start_grader() -> str:
    """Start the service, and return its URL."""
    server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
    server.socket.listen(64)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"
