"""RLHFDataset._build_messages writes into the image dict of the row that it is given.

Versions: verl 0.9.1
Expected: The caller's dict, as it was.
Actual:   AssertionError: it now has ['bytes', 'image']
"""

import io

from PIL import Image
from verl.utils.dataset.rl_dataset import RLHFDataset


def test_the_image_dict_is_left_alone():
    file = io.BytesIO()
    Image.new("RGB", (56, 56), "red").save(file, "PNG")
    image = {"bytes": file.getvalue()}
    dataset = object.__new__(RLHFDataset)
    dataset.image_key, dataset.video_key, dataset.audio_key = "images", "videos", "audios"
    dataset.processor = object()
    row = {"prompt": [{"role": "user", "content": "<image>"}], "images": [image]}

    dataset._build_messages(row, "prompt")

    assert list(image) == ["bytes"], f"it now has {list(image)}"


if __name__ == "__main__":
    test_the_image_dict_is_left_alone()
