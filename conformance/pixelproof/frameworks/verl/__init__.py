"""VERL: its loaders and datasets, the agent loop, and the batches on the way to the model."""

from pixelproof import Target
from pixelproof.api.surface import Successor, searched
from pixelproof.frameworks.verl.dataset_surfaces import DATASET_SURFACES
from pixelproof.frameworks.verl.loader_surfaces import LOADER_SURFACES
from pixelproof.frameworks.verl.loop_surfaces import LOOP_SURFACES
from pixelproof.frameworks.verl.search import SEARCH
from pixelproof.frameworks.verl.trainer_surfaces import TRAINER_SURFACES

SURFACES = *LOADER_SURFACES, *LOOP_SURFACES, *DATASET_SURFACES, *TRAINER_SURFACES
TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    # No patch releases: main says 0.8.0.dev from 0.7.0 on, so that number does not promise 0.7.1.
    releases=("0.5.0", "0.6.0", "0.7.0", "0.8.0", "0.9.0"),
    surfaces=searched(SURFACES, SEARCH),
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
