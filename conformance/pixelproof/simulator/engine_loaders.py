"""The part of an inference engine that opens images: the engine's own code, where it is installed.

No engine starts.
"""

import io
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.request import urlopen

from PIL import Image

from pixelproof.api.versions import installed_version

Loader = Callable[[str], Image.Image]  # of a URL


def _vllm() -> Loader:
    from vllm.multimodal.media import MediaConnector

    connector = MediaConnector(allowed_local_media_path=Path.cwd().anchor)

    def load(url: str) -> Image.Image:
        image = connector.fetch_image(url)
        return getattr(image, "media", image)

    return load


def _sglang() -> Loader:
    from sglang.srt.utils.common import load_image

    return lambda url: load_image(url, False)[0].convert("RGB")  # as its processor goes on


def _pillow(url: str) -> Image.Image:
    with urlopen(url) as file:
        return Image.open(io.BytesIO(file.read())).convert("RGB")


@cache
def loader_of(engine: str = "") -> Loader:
    """Return an engine's loader: by default vLLM's, or Pillow's if vLLM is not installed."""
    if engine == "sglang":
        return _sglang()
    return _vllm() if engine or installed_version("vllm") else _pillow
