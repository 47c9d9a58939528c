"""Run an audit, and read its result."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from PIL import Image, ImageDraw

from pixelproof.cli import main


@dataclass
class Audited:
    code: int
    out: str
    err: str
    run: dict | None

    @property
    def affected(self):
        return [each for job in self.run["audit"]["jobs"] for each in job["affected"]]

    @property
    def rows(self):
        """The effect and cause of each affected row, by its number."""
        return {each["row"]: (each["effect"], each["cause"]) for each in self.affected}

    def rows_in(self, name):
        own = (each for each in self.affected if Path(each["file"]).name == name)
        return {each["row"]: (each["effect"], each["cause"]) for each in own}

    def finding(self, row):
        return next(each for each in self.run["findings"] if each["row"] == row)

    def __repr__(self):
        return f"exit {self.code}\n{self.out[-6000:]}\n{self.err[-2000:]}"


def auditor(folder, target, capsys, monkeypatch):
    """Make the function that audits in this process, with `folder` as the working folder."""
    monkeypatch.chdir(folder)

    def audit(*arguments):
        result = folder / "reports" / "result.out"
        result.unlink(missing_ok=True)
        code = main(["audit", "--target", target, "--json", str(result), *map(str, arguments)])
        run = json.loads(result.read_bytes())["runs"][0] if result.exists() else None
        return Audited(code, *capsys.readouterr(), run)

    return audit


def jsonl(path, records, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(json.dumps(each) + end for each in records).encode())
    return path


def drawing(path, shape="triangle", ground="white", ink="black", side=448, mode="RGB"):
    """Save a line drawing, which is nearly all ground."""
    image, box = Image.new(mode, (side, side), ground), (side // 4, side * 3 // 4)
    if shape == "triangle":
        ImageDraw.Draw(image).polygon([box, box[::-1], (box[1], box[1])], outline=ink)
    else:
        ImageDraw.Draw(image).ellipse((box[0], box[0], box[1], box[1]), outline=ink)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def chart(path, size, mode="RGB"):
    """Save thin lines, bars and small text, as a chart or a screenshot has."""
    image = Image.new(mode, size, "white")
    draw = ImageDraw.Draw(image)
    for at in range(0, size[1], 17):
        draw.line((0, at, size[0], at), fill="gray")
        draw.text((5, at + 3), "Revenue by quarter, 1,234.56 | " * 12, fill="black")
        draw.rectangle((at, size[1] // 2 + at // 3, at + 6, size[1]), fill="red")
    image.save(path)
    return path


def labelled_bars(ink="black", ground=(0, 0, 0, 0)):
    """Return a bar chart as a drawing program exports it: on a transparent ground."""
    image = Image.new("RGBA", (280, 168), ground)
    draw = ImageDraw.Draw(image)
    for at, height in enumerate((40, 90, 65)):
        draw.rectangle((30 + 80 * at, 160 - height, 80 + 80 * at, 160), fill="teal")
        draw.text((40 + 80 * at, 135 - height), str(height), fill=ink, font_size=18)
    return image


@contextmanager
def serving(picture, authorization=None):
    """Serve one image on the loopback, and list the requests."""
    content, requests = picture.read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200 if self.headers["Authorization"] == authorization else 401)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{httpd.server_port}", requests
        finally:
            httpd.shutdown()
