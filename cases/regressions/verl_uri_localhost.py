"""`process_image` takes the host of a file://localhost/ URI for a folder.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: The picture, since RFC 8089 lets a file URI name the host "localhost".
Actual:   FileNotFoundError: [Errno 2] No such file or directory: '...localhost...red.png'
"""

import tempfile
from pathlib import Path

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_a_file_uri_may_name_localhost(tmp_path):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    uri = (tmp_path / "red.png").as_uri().replace("file://", "file://localhost", 1)

    assert process_image({"image": uri}).getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_may_name_localhost(Path(folder))
