"""In a clip of three frames, VideoAlign takes the colours for the frames.

Versions: unirl 0.2.0
Expected: Three red frames.
Actual:   AssertionError: the frames have the colours [[1, 1, 1], [0, 0, 0], [0, 0, 0]]
"""

from unittest import mock

import numpy as np
import torch
from unirl.reward.local.videoalign import _export_tensor_video


def test_three_red_frames_stay_red():
    clip = torch.zeros(3, 3, 64, 64)  # the colours come first, as in RewardRequest.videos
    clip[0] = 1

    with mock.patch("diffusers.utils.export_to_video") as writer:
        _export_tensor_video(clip, "clip.mp4")

    frames = writer.call_args.args[0]
    colours = [np.sign(np.asarray(frame)[0, 0]).astype(int).tolist() for frame in frames]
    assert colours == [[1, 0, 0]] * 3, f"the frames have the colours {colours}"


if __name__ == "__main__":
    test_three_red_frames_stay_red()
