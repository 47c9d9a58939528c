"""Agent Lightning: from a dataset to the agent, and from its turns to the update."""

from pixelproof import Target
from pixelproof.api.surface import searched
from pixelproof.frameworks.agentlightning.data_surfaces import DATA_SURFACES
from pixelproof.frameworks.agentlightning.search import SEARCH
from pixelproof.frameworks.agentlightning.trainer_surfaces import TRAINER

TARGET = Target(
    name="agentlightning",
    module="agentlightning",
    requires=("verl",),
    releases=("1.0.1", "1.0.2"),
    surfaces=searched((*DATA_SURFACES, TRAINER), SEARCH),
)
