"""How hard each of Agent Lightning's surfaces is searched."""

from pixelproof.api.surface import JOB_SEARCH, Search

_BESIDE_ENGINE = Search(
    effort=0.3,
    crowd=16,
    laws=("pixels", "rollout"),
    without_sweeps=("names", "huge", "forms", "sizes", "batches", "layouts"),
)
SEARCH = {
    "load-image": Search(effort=2),
    "agent-task": Search(effort=0.5, crowd=32),
    "batch-clip": Search(effort=0.6, without_sweeps=("huge",)),
    "batch-qwen": Search(effort=0.6),
    "batch-qwen3": Search(effort=0.3, crowd=16, without_sweeps=("names", "looks", "huge")),
    "server-clip": Search(effort=0.25, crowd=16, without_sweeps=("names", "huge", "forms")),
    "server-qwen": Search(effort=0.25, crowd=32, without_sweeps=("huge", "forms")),
    "server-vllm": _BESIDE_ENGINE,
    "server-sglang": _BESIDE_ENGINE,
    "trainer": JOB_SEARCH,
}
