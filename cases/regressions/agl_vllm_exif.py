"""vLLM applies a photo's EXIF rotation, and `_load_pil_image` does not.

Versions: agentlightning 1.0.2, vllm 0.24.0
Expected: Training gets the image that the rollout saw.
Actual:   AssertionError: vLLM sees (56, 84), and training (84, 56)
"""

import base64
import io
from importlib.util import find_spec
from unittest import SkipTest

from agentlightning.verl.rollout_adapter import _load_pil_image
from PIL import Image


def test_both_rotate_a_photo_alike():
    if not find_spec("vllm"):
        raise SkipTest("it needs vLLM")
    from vllm.multimodal.media import MediaConnector

    file = io.BytesIO()
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation of a phone that is held upright
    Image.new("RGB", (84, 56), "red").save(file, "JPEG", exif=exif)
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()

    served, trained = (load(url).size for load in (MediaConnector().fetch_image, _load_pil_image))

    assert served == trained, f"vLLM sees {served}, and training {trained}"


if __name__ == "__main__":
    test_both_rotate_a_photo_alike()
