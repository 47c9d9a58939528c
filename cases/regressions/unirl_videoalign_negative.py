"""VideoAlign writes the negative of each clip into the file that its model scores.

Versions: unirl 0.2.0, diffusers 0.44.0
Expected: Frames of about the level 40.
Actual:   AssertionError: frames of the level 40 came back with the level 2...
"""

import tempfile
from pathlib import Path

import cv2
import torch
from unirl.reward.local.videoalign import _export_tensor_video


def test_the_scored_file_has_the_levels_of_the_clip(tmp_path):
    clip = torch.full((3, 4, 64, 64), 40 / 255)

    _export_tensor_video(clip, str(tmp_path / "clip.mp4"))

    file = cv2.VideoCapture(str(tmp_path / "clip.mp4"))
    level = round(file.read()[1].mean())
    file.release()
    assert abs(level - 40) < 8, f"frames of the level 40 came back with the level {level}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_the_scored_file_has_the_levels_of_the_clip(Path(folder))
