"""VERL: its loaders and datasets, the agent loop, and the batches on the way to the model."""

from pixelproof import Target
from pixelproof.targets.verl.formats import FORMATS
from pixelproof.targets.verl.loading import LOADING_SURFACES
from pixelproof.targets.verl.training import TRAINING_SURFACES
from pixelproof.targets.verl.video import VIDEO_SURFACES

TARGET = Target(
    name="verl",
    module="verl",
    requires=("qwen-vl-utils",),
    formats=FORMATS,
    # No patch releases: main says 0.8.0.dev from 0.7.0 on, so that number does not promise 0.7.1.
    releases=("0.5.0", "0.6.0", "0.7.0", "0.8.0", "0.9.0"),
    surfaces=(*LOADING_SURFACES, *TRAINING_SURFACES, *VIDEO_SURFACES),
)
