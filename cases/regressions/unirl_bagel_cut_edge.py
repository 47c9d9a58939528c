"""Bagel's source image is resized to multiples of 8 pixels, and a token covers 16.

The model cuts off the latents that are left over, so it never gets the image's last 8 pixels.

Versions: unirl 0.2.0
Expected: Sides that are whole tokens.
Actual:   AssertionError: the image goes to the VAE as 344x256
"""

from PIL import Image
from unirl.models.bagel.rl_ops import build_image_transforms

TOKEN = 16  # pixels: the VAE shrinks by 8, and a token has 2 x 2 latents


def test_the_sides_are_whole_tokens():
    to_vae, _ = build_image_transforms()

    _, height, width = to_vae(Image.new("RGB", (320, 240))).shape

    assert width % TOKEN == height % TOKEN == 0, f"the image goes to the VAE as {width}x{height}"


if __name__ == "__main__":
    test_the_sides_are_whole_tokens()
