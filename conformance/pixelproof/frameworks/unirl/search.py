"""How hard each of UniRL's surfaces is searched."""

from dataclasses import replace

from pixelproof.api.surface import ALL_SWEEPS, JOB_SEARCH, Search
from pixelproof.frameworks.unirl.drawing_surfaces import DRAWING_SURFACES
from pixelproof.frameworks.unirl.model_surfaces import CHAT_STAGES, MODEL_SURFACES
from pixelproof.frameworks.unirl.scorer_surfaces import SCORER_SURFACES
from pixelproof.frameworks.unirl.trainer_surfaces import TRAINER_SURFACES

_PROMPT_MEDIA = Search(effort=0.6, without_sweeps=("looks", "huge", "data-files"))
_MODEL = Search(effort=0.3, crowd=8, laws=("company",), without_sweeps=ALL_SWEEPS)
_SCORER = replace(_MODEL, effort=0.1)
_CHAT_STAGE = replace(_MODEL, laws=("company", "tokens", "limits"))

SEARCH = {
    "condition-images": Search(effort=1.5),
    "sft-load-image": Search(effort=0.6),
    "load-image-rgb": Search(effort=0.6),
    "prompt-dataset": Search(effort=1.5),
    "data-source": Search(effort=2),
    "eval-batches": Search(effort=1.3, without_sweeps=("huge", "data-files")),
    "prompt-media": _PROMPT_MEDIA,
    "eval-prompt-media": _PROMPT_MEDIA,
    "media-refs": Search(without_sweeps=("looks", "huge")),
    "images": Search(effort=1.5),
    "images-to-pils": Search(effort=0.6),
    "condition-videos": Search(effort=0.6),
    "videos": Search(without_sweeps=("names",)),
    **{model.name: _CHAT_STAGE if model in CHAT_STAGES else _MODEL for model in MODEL_SURFACES},
    **{trainer.name: JOB_SEARCH for trainer in (*TRAINER_SURFACES, *DRAWING_SURFACES)},
    **{scorer.name: _SCORER for scorer in SCORER_SURFACES},
}
