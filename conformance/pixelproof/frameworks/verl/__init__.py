"""VERL: its loaders and datasets, the agent loop, and the batches on the way to the model."""

from pixelproof import Target
from pixelproof.api.surface import Successor
from pixelproof.audit.readers.verl.formats import FORMATS
from pixelproof.frameworks.verl.dataset_surfaces import TRAINING_SURFACES
from pixelproof.frameworks.verl.loader_surfaces import LOADING_SURFACES
from pixelproof.frameworks.verl.trainer_surfaces import RL_TRAINERS, SFT_TRAINERS

TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    formats=FORMATS,
    # No patch releases: main says 0.8.0.dev from 0.7.0 on, so that number does not promise 0.7.1.
    releases=("0.5.0", "0.6.0", "0.7.0", "0.8.0", "0.9.0"),
    surfaces=(*LOADING_SURFACES, *TRAINING_SURFACES, *RL_TRAINERS, *SFT_TRAINERS),
    retired={
        "rlhf-tokens-video": Successor("rlhf-tokens", clips_only=True),
        "agent-loop-video": Successor("agent-loop", clips_only=True),
        "agent-loop-qwen3-video": Successor("agent-loop-qwen3", clips_only=True),
        "queue-loop-video": Successor("trainer", clips_only=True),
        "dynamic-batch-video": Successor("trainer", clips_only=True),
        "sft-video": Successor("sft", clips_only=True),
        "sft-qwen3-video": Successor("sft-qwen3", clips_only=True),
        "queue-loop": Successor("trainer"),
        "dynamic-batch": Successor("trainer"),
        "engine-static": Successor("trainer"),
        "engine-dynamic": Successor("trainer"),
        "sft-micro-batch": Successor("sft-trainer"),
    },
)
