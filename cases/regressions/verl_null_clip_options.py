"""When one clip of a parquet sets max_pixels, another gets that key as null and fails.

Versions: verl 0.9.1, qwen-vl-utils 0.0.14
Expected: The two frames of the clip that sets no max_pixels.
Actual:   TypeError: '>' not supported between instances of 'NoneType' and 'int'
"""

import tempfile
from pathlib import Path

import pyarrow
from PIL import Image
from verl.utils.dataset.vision_utils import process_video


def test_a_null_option_counts_as_not_set(tmp_path):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    frames = [str(tmp_path / "red.png")] * 2
    clips = [{"video": frames, "max_pixels": 200_000}, {"video": frames}]
    _, plain = pyarrow.array(clips).to_pylist()  # as a parquet gives them back

    assert len(process_video(plain)) == 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_null_option_counts_as_not_set(Path(folder))
