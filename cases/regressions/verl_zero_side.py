"""Under a small max_pixels, `process_image` resizes a narrow image to a width of zero.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: A picture that is at least one token, or 28 pixels, wide.
Actual:   ValueError: height and width must be > 0
"""

import tempfile
from pathlib import Path

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_a_narrow_image_keeps_some_width(tmp_path):
    Image.new("RGB", (10, 600), "red").save(tmp_path / "strip.png")

    image = process_image({"image": str(tmp_path / "strip.png"), "max_pixels": 112 * 112})

    assert min(image.size) >= 28
    assert image.getpixel((0, 0)) == (255, 0, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_narrow_image_keeps_some_width(Path(folder))
