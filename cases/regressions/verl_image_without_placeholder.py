"""With Qwen3-VL, an image in a system prompt gets no placeholder, and its pixels go on.

The model's template writes only the text of such a message, as the one here does. Neither RL nor
SFT compares the placeholders with the images.

Versions: verl 0.9.1, transformers 5.10.4
Expected: The image's 64 tokens, or an error that speaks of the image or its placeholder.
Actual:   AssertionError: the image in the system message has {'RL': 0, 'SFT': 0} tokens
"""

import asyncio
import json
import re
import tempfile
from importlib.resources import files
from pathlib import Path
from unittest import mock

import pandas as pd
import transformers
from omegaconf import OmegaConf
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from verl.experimental.agent_loop.agent_loop import DictConfigWrap
from verl.experimental.agent_loop.single_turn_agent_loop import SingleTurnAgentLoop
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset
from verl.utils.dataset.rl_dataset import RLHFDataset
from verl.workers.rollout.replica import TokenOutput


def qwen3_processor(folder):
    """Build Qwen3-VL's processor with one token a byte, so that nothing is downloaded."""
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    vocabulary = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.add_tokens([*marks, "<|video_pad|>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{% if part.text is defined %}{{ part.text }}"
        "{% elif m.role == 'user' %}" + "".join(marks) + "{% endif %}{% endfor %}"
        "{% endif %}.{% endfor %}"
    )
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16, min_pixels=256**2, max_pixels=4096**2
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


async def rl_ids(file, processor):
    config = OmegaConf.load(files("verl.trainer.config") / "_generated_ppo_trainer.yaml")
    cache = {"HF_DATASETS_CACHE": file.parent / "cache", "IN_MEMORY_MAX_SIZE": 1e9}
    with mock.patch.multiple("datasets.config", HF_HUB_OFFLINE=True, **cache):
        row = RLHFDataset(str(file), processor.tokenizer, config.data, processor)[0]
    server = mock.AsyncMock()
    server.generate.return_value = TokenOutput(token_ids=[7])
    settings, data = DictConfigWrap(config), DictConfigWrap(config.data)
    loop = SingleTurnAgentLoop(settings, server, processor.tokenizer, processor, RLHFDataset, data)
    return (await loop.run({}, **row)).prompt_ids


def sft_ids(file, processor):
    config = {"messages_key": "prompt", "pad_mode": "no_padding"}
    dataset = MultiTurnSFTDataset(str(file), processor.tokenizer, config, processor)
    return dataset[0]["input_ids"].tolist()


def test_an_image_has_its_tokens_or_is_refused(tmp_path):
    processor, path = qwen3_processor(tmp_path), tmp_path / "red.png"
    Image.new("RGB", (256, 256), "red").save(path)
    trainers = {"RL": lambda *given: asyncio.run(rl_ids(*given)), "SFT": sft_ids}
    for role in "user", "system":
        chat = [{"role": role, "content": "<image>"}, {"role": "user", "content": "Colour?"}]
        file, tokens = tmp_path / f"{role}.parquet", {}
        pd.DataFrame([{"prompt": chat, "images": [{"image": str(path)}]}]).to_parquet(file)

        for name, ids in trainers.items():
            try:
                tokens[name] = ids(file, processor).count(processor.image_token_id)
            except (AssertionError, RuntimeError, ValueError) as error:
                if role == "user" or not re.search(r"(?i)image|placeholder", str(error)):
                    raise

        assert set(tokens.values()) <= {64}, f"the image in the {role} message has {tokens} tokens"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_an_image_has_its_tokens_or_is_refused(Path(folder))
