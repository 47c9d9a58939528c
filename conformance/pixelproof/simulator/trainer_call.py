"""The call of a trainer surface."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pixelproof.api.errors import StandInError
from pixelproof.api.job import Call, Job, RowInput
from pixelproof.api.observation import Returned
from pixelproof.processors.qwen import Qwen
from pixelproof.simulator.answers import SCRIPT
from pixelproof.simulator.events import Event
from pixelproof.simulator.job_process import Load, end_after_exceptions, import_failure, run_job
from pixelproof.simulator.visits import rows_seen
from pixelproof.simulator.weights import model_folder
from pixelproof.worker.datafiles import write_data
from pixelproof.worker.failures import Failed

_MOST_FAILURES = 10  # of each sample


class Launch(NamedTuple):
    """All that the function that starts a job is given."""

    job: Job
    processor: Qwen
    model: str  # its folder
    train_files: list[str]
    validation_files: list[str]
    start: int = 0  # how often the job has been stopped so far

    @property
    def stop(self) -> int | None:
        """The step after which this start saves a checkpoint and ends, if it is not the last."""
        return next(iter(self.job.training.stops[self.start :]), None)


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
        events: list[Event] = []
        for number in range(len(job.training.stops) + 1):
            main = partial(_on_its_gpus, start, launch._replace(start=number))
            seen, failure = run_job(load, main, seconds=job.seconds)
            events += seen
            if failure:
                break
        if failure is None or failure.ending == "hung":  # a hang is explained by what came before
            yield from rows_seen(events, processor, job.training.temperature)
        if failure:
            raise Failed(replace(failure, at_start=not events))

    return call


def _on_its_gpus(start: Callable[[Launch], None], launch: Launch) -> None:
    from pixelproof.simulator.ray_node import set_gpus

    job = launch.job
    if job.trainer and (refusal := job.trainer.refusal(job.training)):
        raise StandInError(refusal)
    set_gpus(job.training.ranks)
    SCRIPT.start(job, launch.processor, launch.start)
    if job.trainer and job.trainer.is_asynchronous:  # it replaces each rollout that fails, for ever
        end_after_exceptions(_MOST_FAILURES * len(job.rows) * job.training.samples)
    start(launch)
