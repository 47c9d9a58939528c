"""`process_video` takes a relative path with a colon for a URL.

The decoder cannot open it, and the error is that of the reader which is tried next.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14, decord 0.6.0, torchvision 0.28.0, not on Windows
Expected: The four frames of the video.
Actual:   AttributeError: module 'torchvision.io' has no attribute 'read_video'
"""

import os
import sys
import tempfile
import unittest
from pathlib import Path

import av
from PIL import Image
from verl.utils.dataset.vision_utils import process_video


def write_video(path, frames):
    """Write grey frames, each lighter than the last, at two a second."""
    with path.open("wb") as file, av.open(file, "w", format="matroska") as container:
        stream = container.add_stream("ffv1", rate=2)
        for number in range(frames):
            image = Image.new("RGB", (64, 64), (20 * number,) * 3)
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())


def test_a_relative_path_may_have_a_colon(tmp_path):
    if sys.platform == "win32":
        raise unittest.SkipTest("Windows allows no colon in a name")
    write_video(tmp_path / "09:41.mkv", frames=4)
    home = Path.cwd()
    os.chdir(tmp_path)
    try:
        assert len(process_video({"video": "09:41.mkv"})) == 4
    finally:
        os.chdir(home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_relative_path_may_have_a_colon(Path(folder))
