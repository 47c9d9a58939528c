"""On Windows, `_load_pil_image` opens the file URI file:///C:/x as /C:/x.

The kind of OSError depends on the system: under Wine it is a FileNotFoundError.

Versions: agentlightning 1.0.2, on Windows only
Expected: The picture to which `Path.as_uri()` refers.
Actual:   ...Error: [Errno ...]...'/...red.png'
"""

import tempfile
from pathlib import Path

from agentlightning.verl.rollout_adapter import _load_pil_image
from PIL import Image


def test_a_file_uri_may_have_a_drive_letter(tmp_path):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    uri = (tmp_path / "red.png").as_uri()

    assert _load_pil_image(uri).getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_may_have_a_drive_letter(Path(folder))
