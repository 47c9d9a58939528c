"""RLHFDataset cannot load JSONL with a line of over about 320 kB, such as a photo in a data URL.

Versions: verl 0.9.1, datasets 5.2.0, pyarrow 27.0.0; not with pyarrow 25
Expected: Both rows.
Actual:   DatasetGenerationError: An error occurred while generating the dataset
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


def test_a_jsonl_line_may_hold_a_photo(tmp_path):
    file = io.BytesIO()
    Image.effect_noise((640, 480), 64).convert("RGB").save(file, "PNG", compress_level=0)
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    prompt = [{"role": "user", "content": "<image>What is this?"}]
    line = json.dumps({"prompt": prompt, "images": [{"image": url}]}) + "\n"
    (tmp_path / "train.jsonl").write_text(line * 2, encoding="utf-8")

    assert len(open_dataset(tmp_path / "train.jsonl")) == 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_jsonl_line_may_hold_a_photo(Path(folder))
