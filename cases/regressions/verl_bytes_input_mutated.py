"""`process_image` writes into the dict that it is given, and then turns that dict down.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: The dict stays as it was, and can be used again.
Actual:   AssertionError: the dict now has the keys ['bytes', 'image']
"""

import io

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_process_image_leaves_its_argument_alone():
    file = io.BytesIO()
    Image.new("RGB", (56, 56), "red").save(file, "PNG")
    entry = {"bytes": file.getvalue()}

    first = process_image(entry)

    assert entry == {"bytes": file.getvalue()}, f"the dict now has the keys {list(entry)}"
    assert process_image(entry).tobytes() == first.tobytes()


if __name__ == "__main__":
    test_process_image_leaves_its_argument_alone()
