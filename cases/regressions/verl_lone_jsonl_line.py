"""RLHFDataset misreads a JSONL file that is one line of over about 320 kB.

Versions: verl 0.9.1, datasets 5.2.0, pyarrow 27.0.0; not with pyarrow 25
Expected: One row, with its picture.
Actual:   TypeError: string indices must be integers
"""

import base64
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

from omegaconf import OmegaConf
from PIL import Image
from verl.utils.dataset.rl_dataset import RLHFDataset


def open_dataset(*files):
    """Open data files offline, with the cache of `datasets` beside them."""
    cache = {"HF_DATASETS_CACHE": files[0].parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    config = OmegaConf.create({"filter_overlong_prompts": False})
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        # Without its length filter, the dataset only checks that there is a processor.
        return RLHFDataset(list(map(str, files)), None, config, processor=object())


def test_a_jsonl_file_may_be_one_long_line(tmp_path):
    file = io.BytesIO()
    Image.effect_noise((640, 480), 64).convert("RGB").save(file, "PNG", compress_level=0)
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    line = json.dumps({"prompt": prompt, "images": [{"image": url}]}) + "\n"
    (tmp_path / "train.jsonl").write_text(line, encoding="utf-8")

    [message] = open_dataset(tmp_path / "train.jsonl")[0]["raw_prompt"]

    assert [part["type"] for part in message["content"]] == ["image", "text"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_jsonl_file_may_be_one_long_line(Path(folder))
