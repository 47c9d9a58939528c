"""On Windows, `process_image` opens the file URI file:///C:/x as /C:/x.

The kind of OSError depends on the system: under Wine it is a FileNotFoundError.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14, on Windows only
Expected: The picture to which `Path.as_uri()` refers.
Actual:   ...Error: [Errno ...]...'/...red.png'
"""

import tempfile
from pathlib import Path

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_a_file_uri_may_have_a_drive_letter(tmp_path):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    uri = (tmp_path / "red.png").as_uri()

    assert process_image({"image": uri}).getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_may_have_a_drive_letter(Path(folder))
