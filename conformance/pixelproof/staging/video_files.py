"""Write frames as a file that contains them bit for bit, and read a video file's frames."""

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelproof.api.observation import Pixels
from pixelproof.api.video import INSTALL


class Codec(NamedTuple):
    container: str
    name: str
    pixel_format: str
    options: dict[str, str]


CODECS = {
    "mkv": Codec("matroska", "ffv1", "bgr0", {}),
    # Only every fourth frame is a key frame, so a decoder that seeks must also decode onwards.
    "mp4": Codec("mp4", "libx264rgb", "rgb24", {"qp": "0", "preset": "ultrafast", "g": "4"}),
    # With alpha: decord 0.6 miscounts the bytes of some frames that need no conversion to RGB.
    "mov": Codec("mov", "png", "rgba", {}),
}


def encode_clip(frames: Sequence[Pixels], storage: str, rate: float) -> bytes:
    file = io.BytesIO()
    if storage in CODECS:
        _write_video(file, frames, CODECS[storage], rate)
    else:
        array = np.stack(frames).transpose(0, 3, 1, 2)  # channels first, as torch has them
        if storage == "npz":
            np.savez(file, frames=array)
        else:
            np.save(file, array)
    return file.getvalue()


def _write_video(file: io.BytesIO, frames: Sequence[Pixels], codec: Codec, rate: float) -> None:
    import av

    with av.open(file, "w", format=codec.container) as container:
        exact = Fraction(rate).limit_denominator(1001)
        stream: Any = container.add_stream(codec.name, rate=exact, options=dict(codec.options))
        context = stream.cctx if hasattr(stream, "cctx") else stream.codec_context  # from PyAV 19
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.thread_count = codec.pixel_format, 1
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


@cache
def encoder_objection(storage: str) -> str | None:
    """Say why no such file can be written here, or return None if one can."""
    try:
        encode_clip([np.zeros((16, 16, 3), np.uint8)], storage, 1)
    except ImportError:
        return f"video files need an encoder: {INSTALL}"
    except Exception as error:  # a build of FFmpeg may lack any codec
        return f"this PyAV cannot write {storage} files without loss ({error}): {INSTALL}"
    return None


def decoded_frames(path: Path) -> Iterator[Any]:
    """Yield each frame of a video file, as PyAV has it. `to_ndarray` gives its levels."""
    import av

    with path.open("rb") as file, av.open(file, "r") as container:  # FFmpeg reads a name as a URL
        yield from container.decode(video=0)
