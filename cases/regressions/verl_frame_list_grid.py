"""`process_video` rounds the frames of a list to twice the patch grid.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: Frames of 140x140, or five tokens a side, keep their size.
Actual:   AssertionError: came back at 112x112
"""

from PIL import Image
from verl.utils.dataset.vision_utils import process_video


def test_frames_on_the_grid_keep_their_size():
    frames = [Image.new("RGB", (140, 140), colour) for colour in ("red", "blue")]

    _, _, height, width = process_video({"video": frames, "min_pixels": 3136}).shape

    assert (width, height) == (140, 140), f"came back at {width}x{height}"


if __name__ == "__main__":
    test_frames_on_the_grid_keep_their_size()
