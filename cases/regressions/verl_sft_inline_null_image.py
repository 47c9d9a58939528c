"""In a parquet, a text part beside an image part gets a null `image`, and then a placeholder.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The row, with its one image.
Actual:   StopIteration
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset


def qwen3_processor(folder):
    """Build Qwen3-VL's processor with one token a byte, so that nothing is downloaded.

    Like Qwen's own template, this one takes any part with the key `image` for an image.
    """
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|video_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{% if 'image' in part %}" + "".join(marks) + "{% else %}"
        "{{ part.text }}{% endif %}{% endfor %}{% endif %}{% endfor %}"
    )
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16, min_pixels=256**2, max_pixels=4096**2
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def test_an_image_may_be_a_content_part(tmp_path):
    path = tmp_path / "red.png"
    Image.new("RGB", (256, 256), "red").save(path)
    question = [{"type": "image", "image": str(path)}, {"type": "text", "text": "Colour?"}]
    answer = [{"type": "text", "text": "Red."}]
    chat = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    row = {"messages": chat}
    pd.DataFrame([row]).to_parquet(tmp_path / "train.parquet")
    processor, config = qwen3_processor(tmp_path), {"pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(
        str(tmp_path / "train.parquet"), processor.tokenizer, config, processor
    )

    assert len(dataset[0]["multi_modal_inputs"]["image_grid_thw"]) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_an_image_may_be_a_content_part(Path(folder))
