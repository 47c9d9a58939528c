"""Two `Videos` cannot be joined if their clips differ in size, though `from_list` takes both.

Versions: unirl 0.2.0
Expected: One batch, with both clips at their own lengths.
Actual:   RuntimeError: Sizes of tensors must match except in dimension 0
"""

import torch
from unirl.types.primitives import Video, Videos


def test_shards_of_different_sizes_can_be_joined():
    square = Videos.from_list([Video(frames=torch.zeros(2, 3, 56, 56))])
    wide = Videos.from_list([Video(frames=torch.zeros(3, 3, 56, 84))])

    batch = Videos.concat([square, wide])

    assert [len(video.frames) for video in batch.to_list()] == [2, 3]


if __name__ == "__main__":
    test_shards_of_different_sizes_can_be_joined()
