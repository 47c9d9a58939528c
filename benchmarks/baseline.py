"""What a maintainer would write instead: a plain Hypothesis test with one image per example.

Run as a program, it prints the images per second that it checks, not counting its imports.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

EXAMPLES = 100
SECONDS = 10


def verl():
    import pyarrow.parquet

    from pixelproof.targets.verl.rl import ROW, rl_dataset_opener, rl_item_reader

    open_dataset, read = rl_dataset_opener(), rl_item_reader()

    def load(path):
        prompt = [{"role": "user", "content": "<image>?"}]
        table = pyarrow.Table.from_pylist(
            [{ROW: 0, "prompt": prompt, "images": [{"image": str(path)}]}]
        )
        file = path.with_name("train.parquet")
        pyarrow.parquet.write_table(table, file)
        return read(open_dataset([str(file)], filter_overlong_prompts=False)[0]).images[0]

    return load


def agentlightning():
    from agentlightning.verl.dataset import LoadedDataset

    return lambda path: Image.open(LoadedDataset([{"image": str(path)}])[0]["image"])


def unirl():
    from unirl.data.data_source import _load_condition_images
    from unirl.data.datasets import TextPromptDataset

    def load(path):
        media = [{"modality": "image", "role": "condition", "uri": str(path)}]
        file = path.with_name("train.jsonl")
        file.write_text(json.dumps({"prompt": "?", "media": media}), encoding="utf-8")
        return _load_condition_images([TextPromptDataset(str(file))[0]["media_refs"]])[0].to_pil()

    return load


def images_per_second(load):
    checked = []

    @settings(max_examples=EXAMPLES, deadline=None, database=None)
    @given(
        st.text("ab %中", min_size=1, max_size=8),
        st.integers(2, 3),
        st.integers(2, 3),
        st.integers(0),
    )
    def test(name, wide, high, seed):
        pixels = np.random.default_rng(seed).integers(0, 256, (high * 28, wide * 28, 3), np.uint8)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.png")
            Image.fromarray(pixels).save(path)
            assert np.array_equal(np.asarray(load(path)), pixels)
        checked.append(name)

    test()  # once to warm up
    checked.clear()
    start = time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        test()
    return len(checked) / (time.perf_counter() - start)


if __name__ == "__main__":
    connect = {"verl": verl, "agentlightning": agentlightning, "unirl": unirl}[sys.argv[1]]
    print(images_per_second(connect()))
