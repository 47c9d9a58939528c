"""Known defects of VERL's training step, which a rehearsal does not reach, by their settings."""

from collections.abc import Iterator
from typing import Any

from pixelproof.api.data_format import Forecast
from pixelproof.audit.readers.verl.launch import setting

_ACTOR = "actor_rollout_ref.actor"


def rl_forecasts(config: Any, model_type: str, *, is_complete: bool) -> Iterator[Forecast]:
    """Yield what a job of this model may meet. Only a complete launch command makes it certain."""
    if not model_type.startswith(("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5")):
        return
    ranks = config.trainer.nnodes * config.trainer.n_gpus_per_node
    samples = config.data.train_batch_size * config.actor_rollout_ref.rollout.n
    is_split = (setting(config, f"{_ACTOR}.ulysses_sequence_parallel_size") or 1) > 1
    is_fsdp = str(setting(config, f"{_ACTOR}.strategy")).startswith("fsdp")
    is_plain = is_complete and is_fsdp and not is_split
    if is_plain and samples == ranks and setting(config, "trainer.use_v1"):
        yield Forecast("verl-equal-lengths", "", "crashes", "each rank gets a single sample")
    else:
        said = "all prompts are equally long, so the job crashes once a batch's answers are too"
        yield Forecast("verl-equal-lengths", "equal-lengths", "advisory", said)
    if is_fsdp and model_type.startswith("qwen2"):
        defect = "verl-micro-batch-without-image"
        is_dynamic = setting(config, f"{_ACTOR}.use_dynamic_bsz")
        size = None if is_dynamic else setting(config, f"{_ACTOR}.ppo_micro_batch_size_per_gpu")
        if is_plain:
            when = "text-only" if size == 1 else "text-only not:image not:video"
            yield Forecast(defect, when, "crashes", "a micro-batch has only rows of text")
        said = "some rows are only text, so the job crashes once a micro-batch has no other"
        yield Forecast(defect, "text-only", "advisory", said)
        said = "the trainer pads the gaps that lost rows leave, and may then crash"
        yield Forecast(defect, "uneven-mini-batches", "advisory", said)
    if is_fsdp and ranks > 1:
        said = "the data has images and clips, so the job hangs once only some ranks get both"
        yield Forecast("verl-image-and-clip-ranks", "image video", "advisory", said)
