"""Qwen-Image-Edit-Plus does not tell its text encoder which tokens are an image's.

Without `mm_token_type_ids`, Transformers 5 numbers them like text, and not by row and column.

Versions: unirl 0.2.0, transformers 5.12.1
Expected: The text encoder gets the token types that the processor made.
Actual:   AssertionError: the text encoder got only ...
"""

from types import SimpleNamespace

import torch
from transformers import BatchFeature
from unirl.models.qwen_image_edit_plus.text_embed import QwenImageEditPlusTextEmbedStage
from unirl.types.primitives import Image, Images, Texts


class TextEncoder(torch.nn.Linear):
    def forward(self, **inputs):
        self.inputs = inputs
        return SimpleNamespace(hidden_states=[torch.zeros(1, 80, 4)])


def processor(**_):
    """Return what Qwen2VLProcessor does, for 80 tokens."""
    ones = torch.ones(1, 80, dtype=torch.long)
    image = {"pixel_values": torch.zeros(4, 1176), "image_grid_thw": torch.tensor([[1, 2, 2]])}
    tokens = {"input_ids": ones, "attention_mask": ones, "mm_token_type_ids": ones}
    return BatchFeature(tokens | image)


def test_the_text_encoder_gets_the_token_types():
    encoder, stage = TextEncoder(1, 1), object.__new__(QwenImageEditPlusTextEmbedStage)
    stage.bundle = SimpleNamespace(text_encoder=encoder, device="cpu")
    stage.processor, stage.max_sequence_length = processor, 512

    stage.embed(Texts(texts=["Edit it."]), Images.from_list([Image(torch.rand(3, 64, 64))]))

    given = sorted(encoder.inputs)
    assert {"mm_token_type_ids", "position_ids"} & {*given}, f"the text encoder got only {given}"


if __name__ == "__main__":
    test_the_text_encoder_gets_the_token_types()
