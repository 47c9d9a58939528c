"""How hard each of VERL's surfaces is searched. One leaves out the sweeps that another runs."""

from pixelproof.api.surface import ALL_SWEEPS, JOB_SEARCH, Search, Sweep

# The sweeps of the code that opens files, which the loaders and RLHFDataset run for all others.
_OPENING: tuple[Sweep, ...] = ("names", "paths", "looks", "data-files", "forms")
_LOADING: tuple[Sweep, ...] = (*_OPENING, "huge")
_LOADING_AND_SIZES: tuple[Sweep, ...] = (*_LOADING, "sizes", "batches")

_VISION_INFO = Search(effort=0.3, without_sweeps=("paths", "huge", "batches", "forms"))
# Each call starts processes, which on Windows import verl again, so there is no random search.
_WITH_PROCESSES = Search(effort=0, patience=20)
_CUTTING = Search(effort=0.25, crowd=8, without_sweeps=_LOADING_AND_SIZES)
_OTHER_FAMILY = Search(
    effort=0.3, crowd=8, laws=("tokens",), without_sweeps=(*_LOADING_AND_SIZES, "layouts")
)

SEARCH = {
    "process-image": Search(effort=0.6),
    "vision-info": _VISION_INFO,
    "multi-modal-info": _VISION_INFO,
    "build-messages": Search(effort=0.3, laws=("repeat",), without_sweeps=_LOADING_AND_SIZES),
    "rlhf": Search(effort=0.5),
    "rlhf-filter": Search(
        effort=0.3,
        crowd=32,
        without_sweeps=("paths", "looks", "huge", "batches", "data-files", "forms"),
    ),
    "rlhf-rollout": Search(effort=0.3, crowd=32, without_sweeps=("huge", "data-files", "forms")),
    "rlhf-strings": Search(
        effort=0.3,
        crowd=32,
        without_sweeps=("paths", "looks", "sizes", "huge", "batches", "data-files", "forms"),
    ),
    "data-loader": _WITH_PROCESSES,
    "data-loader-fork": _WITH_PROCESSES,
    "data-loader-spawn": _WITH_PROCESSES,
    "rlhf-tokens": Search(effort=0.6, crowd=16, without_sweeps=_OPENING),
    "agent-loop": Search(effort=0.6, crowd=16, without_sweeps=_OPENING),
    "agent-loop-filter": Search(effort=0.3, crowd=8, without_sweeps=_LOADING_AND_SIZES),
    "agent-loop-qwen3": Search(effort=0.6, crowd=8, without_sweeps=(*_LOADING, "batches")),
    "filter-qwen3": Search(effort=0.3, crowd=8, laws=("limits",), without_sweeps=ALL_SWEEPS),
    "tool-loop": Search(
        effort=0.3, crowd=8, without_sweeps=(*_LOADING_AND_SIZES, "layouts", "frames")
    ),
    "agent-loop-gemma": _OTHER_FAMILY,
    "agent-loop-vllm": Search(
        effort=0.3,
        crowd=8,
        laws=("pixels", "rollout"),
        without_sweeps=("names", "paths", "huge", "data-files", "forms", "sizes", "batches"),
    ),
    "agent-loop-qwen2": _OTHER_FAMILY,
    "agent-loop-qwen3.5": _OTHER_FAMILY,
    "agent-loop-glm": _OTHER_FAMILY,
    "agent-loop-glm4.6": _OTHER_FAMILY,
    "sft-qwen3.5": _OTHER_FAMILY,
    "sft-gemma": _OTHER_FAMILY,
    "sft": Search(effort=0.5, crowd=16, without_sweeps=("paths", "looks", "forms")),
    "sft-qwen3": Search(effort=0.5, crowd=8, without_sweeps=(*_LOADING, "batches")),
    "sft-cut-right": _CUTTING,
    "sft-padded-cut-right": _CUTTING,
    "sft-padded-cut-left": _CUTTING,
    "sft-collator": Search(effort=0.25, crowd=16, without_sweeps=_LOADING),
    "data-proto": Search(effort=0.6, without_sweeps=("huge",)),
    "micro-batch": Search(effort=0.3, without_sweeps=("huge",)),
    "trainer": JOB_SEARCH,
    "trainer-qwen3": JOB_SEARCH,
    "trainer-qwen3.5": JOB_SEARCH,
    "trainer-megatron": JOB_SEARCH,
    "trainer-fully-async": JOB_SEARCH,
    "sft-trainer": JOB_SEARCH,
    "sft-trainer-qwen3.5": JOB_SEARCH,
    "sft-trainer-qwen3": JOB_SEARCH,
}
