"""`process_video` returns the first part of a Matroska file that is cut short.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14, decord 0.6.0
Expected: An exception, since the header states a longer duration.
Actual:   AssertionError: got ... of 12 frames
"""

import tempfile
from contextlib import suppress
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


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = tmp_path / "clip.mkv"
    write_video(path, frames=12)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])

    frames = None
    with suppress(Exception):
        frames = process_video({"video": str(path)})

    assert frames is None, f"got {len(frames)} of 12 frames"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_that_is_cut_short_is_refused(Path(folder))
