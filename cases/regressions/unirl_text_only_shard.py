"""With Qwen3.5, a rank whose rows have no image crashes if another rank's rows have one.

Its shard has None for `pixel_values`, so the joined list is shorter than the batch. Such a list is
not cut up again: each rank gets all of it, and the model finds no placeholders for the pixels.

Versions: unirl 0.2.0, transformers 5.12.1
Expected: Each rank replays its rows, and each row still has its own image or none.
Actual:   ValueError: Image features and image tokens do not match, tokens: 0, ...
"""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from unirl.models.qwen3_5.ar import Qwen3_5ARStage
from unirl.models.qwen3_5.chat_template import Qwen3_5ChatTemplateStage
from unirl.models.qwen3_5.conditions import Qwen3_5ARConditions
from unirl.types.primitives import Texts
from unirl.types.sample import Part
from unirl.types.segments import TextSegment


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
        "{% for part in m.content %}{{ part.text or '" + "".join(marks) + "' }}{% endfor %}"
        "{% endif %}{% endfor %}"
    )
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16, min_pixels=256**2, max_pixels=4096**2
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, tokenizer.chat_template)


def tiny_model(processor):
    sizes = {"hidden_size": 32, "intermediate_size": 32}
    text = {"vocab_size": 300, "num_hidden_layers": 1, "layer_types": ["full_attention"]}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
    parts = {"text_config": sizes | text, "vision_config": sizes | vision}
    tokens = {name: getattr(processor, name) for name in ("image_token_id", "video_token_id")}
    config = transformers.Qwen3_5Config(**parts, **tokens)
    return transformers.Qwen3_5ForConditionalGeneration(config)


def test_each_row_keeps_its_image(tmp_path):
    processor = qwen3_processor(tmp_path)
    bundle = SimpleNamespace(processor=processor, tokenizer=processor.tokenizer, device="cpu")
    bundle.transformer, bundle.dtype = tiny_model(processor), torch.float32
    red, blue = (Image.new("RGB", (256, 256), colour) for colour in ("red", "blue"))
    ranks, shards = [[None, None], [red, blue], [None, None]], []
    for rank, images in enumerate(ranks):  # as the SFT trainer's track builder does
        conditions = Qwen3_5ChatTemplateStage(bundle).embed(Texts(texts=["Colour?"] * 2), images)
        answers = TextSegment.pack(tokens=[torch.tensor([1])] * 2)
        names = [f"{rank}a", f"{rank}b"]
        shards.append(Part(sample_ids=names, conditions=conditions.to_dict(), segment=answers))

    batch = Part.concat(shards)  # the driver gathers the shards, and deals them out for training

    for images, shard in zip(ranks, batch.chunk(3), strict=True):
        conditions = Qwen3_5ARConditions.from_dict(shard.conditions)
        Qwen3_5ARStage(model=bundle).replay(conditions, segment=shard.segment)
        given = conditions.pixel_values or [None, None]
        assert len(given) == 2, f"{len(given)} entries of pixel_values for 2 rows"
        for image, pixels in zip(images, given, strict=True):
            own = image and processor.image_processor(image, return_tensors="pt")["pixel_values"]
            torch.testing.assert_close(pixels, own, msg="a row has pixels that are not its own")
    assert len(batch.conditions["pixel_values"]) == 6, "the list is not as long as the batch"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_each_row_keeps_its_image(Path(folder))
