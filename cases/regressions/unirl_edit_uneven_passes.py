"""Qwen-Image-Edit-Plus runs its transformer once for each shape of source image in a batch.

FSDP gathers the weights from all ranks in each pass, so ranks whose counts differ hang. This test
counts the passes in one process.

Versions: unirl 0.2.0
Expected: The same number of passes for each rank's batch.
Actual:   AssertionError: the ranks make [1, 2] passes
"""

from types import SimpleNamespace

import torch
from unirl.models.qwen_image_edit_plus import conditions, diffusion
from unirl.types.conditions import TextEmbedCondition


class Transformer:
    config, passes = SimpleNamespace(), 0

    def __call__(self, hidden_states, **_):
        self.passes += 1
        return (hidden_states,)


def passes_for(*shapes):
    transformer = Transformer()
    text = TextEmbedCondition(embeds=torch.zeros(2, 3, 4), attn_mask=torch.ones(2, 3))
    latents = conditions.QwenImageEditPlusLatentCondition([torch.zeros(16, *s) for s in shapes])
    diffusion.QwenImageEditPlusDiffusionStep().predict_noise(
        SimpleNamespace(transformer=transformer),
        torch.zeros(2, 16, 4, 4),
        torch.tensor(0.5),
        conditions.QwenImageEditPlusConditions(text=text, image_latent=latents),
        guidance_scale=1.0,
        latent_h=4,
        latent_w=4,
    )
    return transformer.passes


def test_each_rank_makes_as_many_passes():
    passes = [passes_for((4, 4), (4, 4)), passes_for((4, 4), (4, 6))]

    assert len(set(passes)) == 1, f"the ranks make {passes} passes"


if __name__ == "__main__":
    test_each_rank_makes_as_many_passes()
