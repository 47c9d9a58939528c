"""What a training job adds to a scenario: its settings, their traits, and a tag in each text."""

import dataclasses
from collections import Counter
from math import prod

from msgspec.structs import replace

from pixelproof.api.job import Job
from pixelproof.api.overrides import override_traits
from pixelproof.api.scenario import Picture, Row, Scenario, Training
from pixelproof.api.scenario_parts import clips, tool_images
from pixelproof.api.surface import Surface
from pixelproof.api.trainer import SHARED_TAG, Trainer, tag_of
from pixelproof.checks.truth import Schedule, Truth
from pixelproof.staging.image_specs import ImageSpec
from pixelproof.staging.resizes import token_count


def settings_of(scenario: Scenario, trainer: Trainer, filtered: int = 0) -> Training:
    """Resolve the scenario's settings. `filtered` training rows never get into a batch."""
    validation = sum(row.validation for row in scenario.rows)
    rows = len(scenario.rows) - validation - filtered
    return trainer.resolve(scenario.training, rows, validation)


def as_configured(surface: Surface, scenario: Scenario) -> Surface:
    """Return the surface with the bound on pixels that a job gives its processor."""
    most = settings_of(scenario, surface.trainer).max_pixels if surface.trainer else 0
    if not (most and surface.processor):
        return surface
    return dataclasses.replace(surface, processor=surface.processor.with_max_pixels(most))


def _is_known_by_its_image(row: Row) -> bool:
    """Whether the row is one question about one image, which no other row can have."""
    if len(row.images) != 1 or row.clips or row.messages:
        return False
    [image] = row.images
    return image == Picture(name=image.name, folder=image.folder, form=image.form, size=image.size)


def tagged(row: Row, number: int, training: Training) -> Row:
    """Start the text, or the user's first message, with the row's id."""
    if training.same_text and _is_known_by_its_image(row):
        number = SHARED_TAG
    first = next((at for at, message in enumerate(row.messages) if message.role == "user"), None)
    messages = (
        replace(message, content=tag_of(number) + message.content) if at == first else message
        for at, message in enumerate(row.messages)
    )
    return replace(row, text=tag_of(number) + row.text, messages=tuple(messages))


def sample_specs(row: Row, specs: list[ImageSpec], samples: int) -> list[list[ImageSpec]]:
    """Return the images of each sample after the first. Those that tools reply with are new."""
    replies = tool_images(row)
    return [
        [spec._replace(seed=spec.seed + sample * (at in replies)) for at, spec in enumerate(specs)]
        for sample in range(1, samples)
    ]


def as_training_job(
    job: Job, truth: Truth, scenario: Scenario, trainer: Trainer
) -> tuple[Job, Truth]:
    """Add the settings, and move the validation rows to a last data file of their own."""
    filtered = (row for row in truth.rows.values() if row.overlong and not row.validation)
    trainer = trainer.under(scenario.training)
    training = settings_of(scenario, trainer, len(list(filtered)) if trainer.filters else 0)
    shards = [[row for row in shard if not row.validation] for shard in job.shards]
    shards.append([row for row in job.rows if row.validation])
    names = [*job.files, f"data/validation.{scenario.container}"] if job.files else []
    files = {name: shard for name, shard in zip(names, shards, strict=False) if shard}
    shards = list(filter(None, shards))
    job = job._replace(training=training, trainer=trainer, shards=shards, files=files)
    return job, dataclasses.replace(truth, schedule=Schedule(training, trainer))


def job_traits(scenario: Scenario, surface: Surface, trainer: Trainer) -> set[str]:
    job = settings_of(scenario, trainer)
    validation = sum(row.validation for row in scenario.rows)
    batch, mini_batch = job.batch * job.samples, job.mini_batch * job.samples
    ranks = 1 if trainer.under(job).splits_samples else job.ranks  # that get samples of their own
    steps = max((len(scenario.rows) - validation) // job.batch, 1)  # of an epoch
    traits = {
        "only-validation": trainer.training and validation == len(scenario.rows),
        "first-row-text-only": any(not row.images for row in scenario.rows),  # once shuffled
        "two-ranks": job.ranks > 1,
        "padded": not job.packed,
        "static-micro-batches": job.micro_batch,
        "uneven-ranks": mini_batch % ranks or batch % ranks,
        "uneven-micro-batches": mini_batch % (ranks * (job.micro_batch or 1)),
        "uneven-rows": job.batch % ranks,
        "uneven-mini-batches": job.batch % job.mini_batch,
        "uneven-validation": validation % ranks or (validation and job.validation_batch % ranks),
        "over-2-samples": max(job.samples, job.validation_samples) > 2,
        "uneven-workers": batch % job.workers,
        "equal-lengths": _most_of_one_length(scenario, surface, job) >= batch // ranks,
        "bounded-clips": any(0 < job.max_pixels < prod(clip.size) for clip in clips(scenario)),
        "resumed": job.stops,
        "resumed-after-epoch": any(stop % steps == 0 for stop in job.stops),
    }
    return {name for name, is_true in traits.items() if is_true} | override_traits(job.overrides)


def short_validation_batch(scenario: Scenario, trainer: Trainer) -> list[int]:
    """Return the positions of the validation rows that come after the last whole batch."""
    job, rows = settings_of(scenario, trainer), scenario.rows
    size = job.validation_batch if "validation_batch" in trainer.settings else job.batch
    positions = [at for at, row in enumerate(rows) if row.validation]
    return positions[len(positions) // size * size :]


def _most_of_one_length(scenario: Scenario, surface: Surface, job: Training) -> int:
    """Count the largest group of equally long samples. Each later answer is one token longer."""
    is_batched_alike = surface.trainer and "forward" in surface.trainer.validation
    lengths = Counter(
        (token_count(row, surface) + n * (not job.equal_answers), len(row.clips), row.validation)
        for row in scenario.rows
        for n in range(job.samples)
        if is_batched_alike or not row.validation
    )
    return max(lengths.values(), default=0)
