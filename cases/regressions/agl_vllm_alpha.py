"""vLLM puts a transparent image on white, and `_load_pil_image` drops its alpha.

Versions: agentlightning 1.0.2, vllm 0.20.2
Expected: Training gets the image that the rollout saw.
Actual:   AssertionError: vLLM sees (255, 255, 255), and training (0, 0, 0)
"""

import base64
import io
from importlib.util import find_spec
from unittest import SkipTest

from agentlightning.verl.rollout_adapter import _load_pil_image
from PIL import Image


def test_both_flatten_a_transparent_image_alike():
    if not find_spec("vllm"):
        raise SkipTest("it needs vLLM")
    from vllm.multimodal.media import MediaConnector

    file = io.BytesIO()
    Image.new("RGBA", (56, 56), (0, 0, 0, 0)).save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    served, trained = (
        load(url).getpixel((0, 0)) for load in (MediaConnector().fetch_image, _load_pil_image)
    )

    assert served == trained, f"vLLM sees {served}, and training {trained}"


if __name__ == "__main__":
    test_both_flatten_a_transparent_image_alike()
