"""Ask a video decoder itself whether it works, so that its absence is no framework's fault."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pixelproof.api.video import INSTALL
from pixelproof.staging.video_files import decoded_frames, encode_clip, encoder_objection

_FRAMES = 4


def _count_by_decord(path: str) -> int:
    import decord

    return len(decord.VideoReader(path).get_batch(list(range(_FRAMES))).asnumpy())


def _count_by_torchcodec(path: str) -> int:
    from torchcodec.decoders import VideoDecoder

    return len(VideoDecoder(path).get_frames_at(indices=list(range(_FRAMES))).data)


def _count_by_torchvision(path: str) -> int:
    from torchvision import io

    return len(io.read_video(path, pts_unit="sec")[0])


_DECODERS: dict[str, Callable[[str], int]] = {
    "av": lambda path: len(list(decoded_frames(Path(path)))),
    "decord": _count_by_decord,
    "torchcodec": _count_by_torchcodec,
    "torchvision": _count_by_torchvision,
}


def decoder_problem(*names: str) -> str:
    """Say why none of these decoders reads a valid file, or return "" if one does."""
    if objection := encoder_objection("mp4"):
        return objection
    path = Path(tempfile.mkdtemp(), "valid.mp4")
    path.write_bytes(encode_clip([np.zeros((64, 64, 3), np.uint8)] * _FRAMES, "mp4", rate=2))
    failures = []
    for name in dict.fromkeys(names):
        try:
            if name not in _DECODERS or _DECODERS[name](str(path)) == _FRAMES:
                return ""
            failures.append(f"{name} loses frames")
        except Exception as error:
            said = str(error).strip().partition("\n")[0]
            failures.append(f"{name}: {said[:160] or type(error).__name__}")
    return f"the framework has no working video decoder ({'; '.join(failures)}): {INSTALL}"
