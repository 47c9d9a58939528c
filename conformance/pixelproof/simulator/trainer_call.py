"""The call of a trainer surface."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pixelproof.api.job import Call, Job, Returned, RowInput
from pixelproof.processors.qwen import Qwen
from pixelproof.simulator.job_process import import_failure, run_job
from pixelproof.simulator.visits import rows_seen
from pixelproof.simulator.weights import model_folder
from pixelproof.worker.datafiles import write_data
from pixelproof.worker.failures import Failed


class Launch(NamedTuple):
    """All that a function in a module of jobs is given."""

    job: Job
    processor: Qwen
    model: str  # its folder
    train_files: list[str]
    validation_files: list[str]


def trainer_call(
    module: str,
    function: str,
    processor: Qwen,
    record: Callable[[RowInput], dict[str, Any]] | None = None,
) -> Call:
    """Make the call that writes the data files, and runs `module.function(launch)` as a job."""
    if failure := import_failure(module):
        raise Failed(failure)
    model = model_folder(processor)

    def call(job: Job) -> Iterator[Returned]:
        files = write_data(job, record) if record else []
        end = len(files) - any(row.validation for row in job.rows)
        launch = Launch(job, processor, model, files[:end], files[end:])
        events, failure = run_job(module, function, launch, seconds=job.seconds)
        if failure is None or failure.ending == "hung":  # a hang is explained by what came before
            yield from rows_seen(events, processor)
        if failure:
            raise Failed(failure)

    return call
