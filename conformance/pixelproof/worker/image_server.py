"""The loopback server behind the http forms."""

import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, unquote_to_bytes

SERVED: dict[str, bytes] = {}


class ImageHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        content = SERVED.get(quote(unquote_to_bytes(self.path.partition("?")[0])))
        moved = self.path.startswith("/moved/")
        self.send_response(302 if moved else 404 if content is None else 200)
        if moved:
            self.send_header("Location", self.path.removeprefix("/moved"))
        self.send_header("Content-Type", "image/png")
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_: object) -> None:
        """Stay out of the framework's output."""


def start_server() -> str:
    # Not http.server's own class: it looks the host name up, which stalls an offline machine.
    server = socketserver.TCPServer(("127.0.0.1", 0), ImageHandler)
    server.socket.listen(64)  # a clip's frames are fetched at once, and a refusal costs a second
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"
