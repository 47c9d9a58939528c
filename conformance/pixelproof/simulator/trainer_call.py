"""The call of a trainer surface."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pixelproof.api.job import Call, Job, RowInput
from pixelproof.api.observation import Returned
from pixelproof.processors.qwen import Qwen
from pixelproof.simulator.answers import SCRIPT
from pixelproof.simulator.job_process import Load, import_failure, run_job
from pixelproof.simulator.visits import rows_seen
from pixelproof.simulator.weights import model_folder
from pixelproof.worker.datafiles import write_data
from pixelproof.worker.failures import Failed


class Launch(NamedTuple):
    """All that the function that starts a job is given."""

    job: Job
    processor: Qwen
    model: str  # its folder
    train_files: list[str]
    validation_files: list[str]


def trainer_call(
    load: Load,
    start: Callable[[Launch], None],
    processor: Qwen,
    record: Callable[[RowInput], dict[str, Any]] | None = None,
) -> Call:
    """Make the call that writes the data files, and runs `start` as a job."""
    if failure := import_failure(load):
        raise Failed(failure)
    model = model_folder(processor)

    def call(job: Job) -> Iterator[Returned]:
        files = write_data(job, record) if record else []
        end = len(files) - any(row.validation for row in job.rows)
        launch = Launch(job, processor, model, files[:end], files[end:])
        events, failure = run_job(load, partial(_on_its_gpus, start, launch), seconds=job.seconds)
        if failure is None or failure.ending == "hung":  # a hang is explained by what came before
            yield from rows_seen(events, processor)
        if failure:
            raise Failed(failure)

    return call


def _on_its_gpus(start: Callable[[Launch], None], launch: Launch) -> None:
    from pixelproof.simulator.ray_node import set_gpus

    set_gpus(launch.job.training.ranks)
    SCRIPT.start(launch.job, launch.processor)
    start(launch)
