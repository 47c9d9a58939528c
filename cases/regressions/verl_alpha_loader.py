"""`process_image` puts a transparent file on white, but drops the alpha of a PIL image.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: The same pixels in both forms, whichever background is chosen.
Actual:   AssertionError: (255, 255, 255) from the path, (0, 0, 0) from the PIL image
"""

import tempfile
from pathlib import Path

from PIL import Image
from verl.utils.dataset.vision_utils import process_image


def test_transparency_does_not_depend_on_the_form(tmp_path):
    clear = Image.new("RGBA", (56, 56), (0, 0, 0, 0))
    clear.save(tmp_path / "clear.png")

    from_path = process_image({"image": str(tmp_path / "clear.png")}).getpixel((0, 0))
    from_pil = process_image(clear).getpixel((0, 0))

    assert from_path == from_pil, f"{from_path} from the path, {from_pil} from the PIL image"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_transparency_does_not_depend_on_the_form(Path(folder))
