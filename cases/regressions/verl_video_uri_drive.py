"""On Windows, `process_video` opens the file URI file:///C:/x as ///C:/x.

The decoder cannot open it, and the error is that of the reader which is tried next.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14, decord 0.6.0, torchvision 0.28.0, on Windows only
Expected: The four frames of the video.
Actual:   AttributeError: module 'torchvision.io' has no attribute 'read_video'
"""

import tempfile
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


def test_a_file_uri_may_have_a_drive_letter(tmp_path):
    path = tmp_path / "clip.mkv"
    write_video(path, frames=4)
    uri = path.as_uri()

    assert len(process_video({"video": uri})) == 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_file_uri_may_have_a_drive_letter(Path(folder))
