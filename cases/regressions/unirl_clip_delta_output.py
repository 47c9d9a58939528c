"""The videoclipdelta reward takes the output object of Transformers 5 for a tensor.

Versions: unirl 0.2.0, transformers 5.12.1
Expected: One embedding for the frame, and one for the prompt.
Actual:   AttributeError: 'BaseModelOutputWithPooling' object has no attribute 'norm'
"""

import torch
from PIL import Image
from transformers import CLIPConfig, CLIPModel
from unirl.reward.local.video_clip_delta import VideoCLIPDeltaScorer


def processor(images=None, **_):
    if images:
        return {"pixel_values": torch.zeros(1, 3, 224, 224)}
    return {"input_ids": torch.tensor([[1, 2]])}


def test_a_frame_and_a_prompt_are_embedded():
    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    scorer = object.__new__(VideoCLIPDeltaScorer)
    scorer.model = CLIPModel(
        CLIPConfig(text_config=small, vision_config=small | {"num_attention_heads": 1})
    )
    scorer.processor, scorer.device = processor, "cpu"

    frames = scorer._embed_images([Image.new("RGB", (224, 224))])
    prompts = scorer._embed_texts(["A clip."])

    assert frames.shape == prompts.shape == (1, 512)


if __name__ == "__main__":
    test_a_frame_and_a_prompt_are_embedded()
