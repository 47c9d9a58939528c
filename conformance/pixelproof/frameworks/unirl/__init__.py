"""UniRL: its loaders and batches, what its models and rewards are given, and its trainers."""

from pixelproof import Target
from pixelproof.api.surface import Successor, searched
from pixelproof.frameworks.unirl.data_surfaces import DATA_SURFACES
from pixelproof.frameworks.unirl.drawing_surfaces import DRAWING_SURFACES
from pixelproof.frameworks.unirl.model_surfaces import MODEL_SURFACES
from pixelproof.frameworks.unirl.scorer_surfaces import SCORER_SURFACES
from pixelproof.frameworks.unirl.search import SEARCH
from pixelproof.frameworks.unirl.trainer_surfaces import TRAINER_SURFACES
from pixelproof.frameworks.unirl.unchecked import unchecked_parts

TARGET = Target(
    name="unirl",
    module="unirl",
    requires=("torchvision",),
    releases=("0.1.0", "0.2.0"),
    surfaces=searched(
        (*DATA_SURFACES, *MODEL_SURFACES, *SCORER_SURFACES, *TRAINER_SURFACES, *DRAWING_SURFACES),
        SEARCH,
    ),
    unchecked=unchecked_parts,
    retired={
        "video-source": Successor("data-source", clips_only=True),
        "eval-videos": Successor("eval-batches", clips_only=True),
        "diffusion-eval": Successor("flux2-klein"),
    },
)
