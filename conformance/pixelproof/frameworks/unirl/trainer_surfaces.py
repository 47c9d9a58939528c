"""The surfaces that run a whole job: the two trainers of Qwen-VL, and two evaluations."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pixelproof import QWEN2_5_VL, Limit, RowInput, Surface
from pixelproof.api.trainer import Effect, Trainer
from pixelproof.frameworks.unirl import start_job
from pixelproof.frameworks.unirl.data_calls import manifest_record
from pixelproof.frameworks.unirl.model_surfaces import NO_SIGHUP, POSIX
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.simulator.trainer_call import Launch, trainer_call

ONE_MANIFEST = Limit("shards", "a job reads one training manifest")
ONE_IMAGE_EACH = tuple(
    Limit(when, "each prompt of this job has one image") for when in ("many-images", "text-only")
)
EVEN_BATCHES = Limit(
    "uneven-rows|uneven-ranks|uneven-mini-batches",
    "the ranks and the updates must divide a batch",
)
EFFECTS = (
    Effect(
        r".*(_path|_pixels|_target_)=.*|num_(rollouts|steps)=.*|logging\..*=true",
        refusal="each job sets it, to fit its own rows and model",
    ),
    Effect("batch_size=.*", takes="batch"),
    Effect("eval_batch_size=.*", takes="validation_batch"),
    Effect("eval_samples_per_prompt=.*", takes="validation_samples"),
    Effect("num_devices=.*", takes="ranks"),
    Effect(r"sampling\.samples_per_prompt=.*", takes="samples"),
    Effect(r"eval_(interval|num_prompts)=.*|stack\.num_updates_per_batch=.*", waives=("counts",)),
    Effect(r"algorithm\..*|adv\w*=.*", waives=("loss",)),
    Effect(r".*(learning_rate|temperature|dtype|precision)=.*", waives=("loss", "log-probs")),
)


def prompt_record(row: RowInput) -> dict[str, Any]:
    return {"prompt": row.text, "metadata": {"row": row.id, "truth": row.reward}}


def image_record(row: RowInput) -> dict[str, Any]:
    return manifest_record(row) | prompt_record(row)


def supervised_record(row: RowInput) -> dict[str, Any]:
    return manifest_record(row) | {"response": row.answer}


def _evaluation(name: str, entry_point: str, start: Callable[[Launch], None]) -> Surface:
    return Surface(
        name=name,
        layer="trainer",
        api=f"the evaluation of unirl.{entry_point}, from the prompts to the reward",
        connect=partial(trainer_call, start_job.load, start, QWEN2_5_VL, prompt_record),
        uses=("TextPromptDataset", entry_point),
        versions=">=0.2",
        needs=("ray",),
        forms=("path",),
        claim="the reward is given the image that the engine drew for each prompt",
        containers=("jsonl",),
        relative_to="data",
        limits=(Limit("mixed-sizes", "an engine draws at one size"), *ONE_IMAGE_EACH),
        trainer=Trainer(
            settings=("validation_batch",),
            training=(),
            validation=("server", "reward"),
            jobs=("steps", "uneven"),
            effects=EFFECTS,
        ),
    )


TRAINER_SURFACES = (
    Surface(
        name="trainer",
        layer="trainer",
        api="unirl.train_ar with Qwen2.5-VL and the trainside engine",
        connect=partial(trainer_call, start_job.load, start_job.train, QWEN2_5_VL, image_record),
        uses=("TextPromptDataset", "Images", "QwenVLARStage"),
        versions=">=0.2",
        needs=("ray",),
        platforms=POSIX,
        platform_reason=NO_SIGHUP,
        forms=("path",),
        claim="its example recipe for Geo3K gives each prompt a condition image",
        containers=("jsonl",),
        relative_to="data",
        limits=(QWEN_ASPECT, ONE_MANIFEST, EVEN_BATCHES, *ONE_IMAGE_EACH),
        processor=QWEN2_5_VL,
        trainer=Trainer(
            settings=(
                *("batch", "mini_batch", "micro_batch", "validation_batch"),
                *("samples", "validation_samples", "ranks", "epochs", "same_text"),
            ),
            training=("server", "reward", "update"),
            validation=("server", "reward"),
            pads_validation=True,
            jobs=("steps", "static", "media"),
            effects=EFFECTS,
        ),
    ),
    Surface(
        name="sft-trainer",
        layer="trainer",
        api="unirl.train_sft with Qwen2.5-VL",
        connect=partial(
            trainer_call, start_job.load, start_job.fine_tune, QWEN2_5_VL, supervised_record
        ),
        versions=">=0.2",
        needs=("ray",),
        forms=("path",),
        claim="ARSupervisedTrackBuilder takes one condition image for each record",
        containers=("jsonl",),
        relative_to="data",
        limits=(QWEN_ASPECT, ONE_MANIFEST, EVEN_BATCHES, ONE_IMAGE_EACH[0]),
        processor=QWEN2_5_VL,
        trainer=Trainer(
            settings=("batch", "micro_batch", "validation_batch", "ranks", "epochs", "same_text"),
            training=("update",),
            validation=("forward",),
            pads_validation=True,
            jobs=("steps", "media"),
            effects=EFFECTS,
        ),
    ),
    _evaluation("pe-eval", "train_pe", start_job.evaluate_prompt_enhancer),
    _evaluation("unified-eval", "train_unified_model", start_job.evaluate_unified_model),
)
