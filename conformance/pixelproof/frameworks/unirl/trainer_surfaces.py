"""The surfaces that run a whole job: the two trainers of Qwen-VL, and the others' evaluation."""

from functools import partial
from typing import Any

from pixelproof import QWEN2_5_VL, Limit, RowInput, Surface
from pixelproof.api.trainer import Trainer
from pixelproof.frameworks.unirl.data_calls import manifest_record
from pixelproof.frameworks.unirl.model_surfaces import NEEDS_SIGHUP
from pixelproof.processors.qwen import QWEN_ASPECT
from pixelproof.simulator.trainer_call import trainer_call

JOBS = "pixelproof.frameworks.unirl.start_job"
ONE_MANIFEST = Limit("shards", "a job reads one training manifest")
ONE_IMAGE_EACH = tuple(
    Limit(when, "each prompt of this job has one image") for when in ("many-images", "text-only")
)
EVEN_BATCHES = Limit(
    "uneven-rows|uneven-ranks|uneven-mini-batches",
    "the ranks and the updates must divide a batch",
)
JOB: dict[str, Any] = {
    "layer": "trainer",
    "containers": ("jsonl",),
    "relative_to": "data",
    "needs": ("ray",),
    "effort": 0.2,
    "patience": 4,
}


def prompt_record(row: RowInput) -> dict[str, Any]:
    return {"prompt": row.text, "metadata": {"row": row.id, "truth": row.reward}}


def image_record(row: RowInput) -> dict[str, Any]:
    return manifest_record(row) | prompt_record(row)


def supervised_record(row: RowInput) -> dict[str, Any]:
    return manifest_record(row) | {"response": row.answer}


TRAINERS = (
    Surface(
        name="trainer",
        api="unirl.train_ar with Qwen2.5-VL and the trainside engine",
        connect=partial(trainer_call, JOBS, "train", QWEN2_5_VL, image_record),
        versions=">=0.2",
        **NEEDS_SIGHUP,
        trainer=Trainer(
            settings=(
                *("batch", "mini_batch", "micro_batch", "validation_batch"),
                *("samples", "validation_samples", "ranks", "epochs", "same_text"),
            ),
            training=("server", "reward", "update"),
            validation=("server", "reward"),
            pads_validation=True,
            jobs=("steps", "static", "media"),
        ),
        forms=("path",),
        claim="its example recipe for Geo3K gives each prompt a condition image",
        processor=QWEN2_5_VL,
        limits=(QWEN_ASPECT, ONE_MANIFEST, EVEN_BATCHES, *ONE_IMAGE_EACH),
        uses=("TextPromptDataset", "Images", "QwenVLARStage"),
        **JOB,
    ),
    Surface(
        name="sft-trainer",
        api="unirl.train_sft with Qwen2.5-VL",
        connect=partial(trainer_call, JOBS, "fine_tune", QWEN2_5_VL, supervised_record),
        versions=">=0.2",
        trainer=Trainer(
            settings=("batch", "micro_batch", "validation_batch", "ranks", "epochs", "same_text"),
            training=("update",),
            validation=("forward",),
            pads_validation=True,
            jobs=("steps", "media"),
        ),
        forms=("path",),
        claim="ARSupervisedTrackBuilder takes one condition image for each record",
        processor=QWEN2_5_VL,
        limits=(QWEN_ASPECT, ONE_MANIFEST, EVEN_BATCHES, ONE_IMAGE_EACH[0]),
        **JOB,
    ),
    *(
        Surface(
            name=name,
            api=f"the evaluation of unirl.{entry_point}, from the prompts to the reward",
            connect=partial(trainer_call, JOBS, function, QWEN2_5_VL, prompt_record),
            versions=">=0.2",
            trainer=Trainer(
                settings=("validation_batch",),
                training=(),
                validation=("server", "reward"),
                jobs=("steps", "uneven"),
            ),
            forms=("path",),
            claim="the reward is given the image that the engine drew for each prompt",
            limits=(Limit("mixed-sizes", "an engine draws at one size"), *ONE_IMAGE_EACH),
            uses=("TextPromptDataset", entry_point),
            **JOB,
        )
        for name, entry_point, function in (
            ("diffusion-eval", "train_diffusion", "evaluate_diffusion"),
            ("pe-eval", "train_pe", "evaluate_prompt_enhancer"),
            ("unified-eval", "train_unified_model", "evaluate_unified_model"),
        )
    ),
)
