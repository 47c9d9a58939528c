"""`process_image` does not decode a file URI, so a name with a space leads to another file.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14; not on Windows
Expected: The URI of "a b.png" gives that red picture.
Actual:   AssertionError: got the colour (0, 0, 255), which is that of "a%20b.png"
"""

import sys
import tempfile
from pathlib import Path
from unittest import SkipTest

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_a_file_uri_is_decoded_once(tmp_path):
    if sys.platform == "win32":
        raise SkipTest("on Windows the drive letter fails before any escape is read")
    colours = {"a b.png": (255, 0, 0), "a%20b.png": (0, 0, 255)}
    for name, colour in colours.items():
        Image.new("RGB", (56, 56), colour).save(tmp_path / name)
    names = {colour: name for name, colour in colours.items()}

    for name, colour in colours.items():
        got = process_image({"image": (tmp_path / name).as_uri()}).getpixel((0, 0))
        assert got == colour, f'got the colour {got}, which is that of "{names.get(got)}"'


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_is_decoded_once(Path(folder))
