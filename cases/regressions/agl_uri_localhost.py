"""`_load_pil_image` takes the host of a file://localhost/ URI for a folder.

Versions: agentlightning 1.0.2
Expected: The picture, since RFC 8089 lets a file URI name the host "localhost".
Actual:   FileNotFoundError: [Errno 2] No such file or directory: '...localhost...red.png'
"""

import tempfile
from pathlib import Path

from agentlightning.verl.rollout_adapter import _load_pil_image
from PIL import Image


def test_a_file_uri_may_name_localhost(tmp_path):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    uri = (tmp_path / "red.png").as_uri().replace("file://", "file://localhost", 1)

    assert _load_pil_image(uri).getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_may_name_localhost(Path(folder))
