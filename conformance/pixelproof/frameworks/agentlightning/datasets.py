"""The image loader, and a dataset's rows on their way to the agent."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any

from PIL import Image

from pixelproof import Call, Job, Returned, RowInput, attempt, column, each_image, framework
from pixelproof.frameworks.agentlightning.own_server import rollout_manager

URL_SAFE = str.maketrans("-_", "+/")  # JSON contains bytes as base64, in either alphabet


def load_pil_image() -> Call:
    from agentlightning.verl.rollout_adapter import _load_pil_image

    return each_image(_load_pil_image)


def task_record(row: RowInput) -> dict[str, Any]:
    images = [{image.kind: image.value} for image in row.images]
    return {"row_id": row.id, "question": row.text, **column(row, "images", images)}


def as_agent_reads(task: Any) -> Returned:
    """Report a task. The framework only carries its images; the agent opens them itself."""

    def opened(kind: str, value: Any) -> Any:
        if isinstance(value, Image.Image):
            return value
        if kind == "data-url" or (kind == "bytes" and isinstance(value, str)):
            value = base64.b64decode(value.rpartition(",")[2].translate(URL_SAFE))
        image = Image.open(io.BytesIO(value) if isinstance(value, bytes) else value)
        image.load()
        return image

    def images() -> list[Any]:
        stored = (pair for image in task.get("images") or [] for pair in image.items())
        return [opened(kind, value) for kind, value in stored if value is not None]

    return attempt(task["row_id"], images, task["question"])


def items_reader() -> Callable[[Job], list[Any]]:
    from agentlightning.verl.dataset import LoadedDataset

    def items(job: Job) -> list[Any]:
        records = list(map(task_record, job.rows))
        with framework(records):
            dataset = LoadedDataset(records)
            return [dataset[index] for index in range(len(dataset))]

    return items


def loaded_dataset() -> Call:
    items = items_reader()
    return lambda job: list(map(as_agent_reads, items(job)))


def agent_task() -> Call:
    from verl import DataProto
    from verl.utils.dataset.rl_dataset import collate_fn

    items, manager = items_reader(), rollout_manager()

    def call(job: Job) -> Iterator[Returned]:
        rows = items(job)
        with framework():
            batch = DataProto.from_single_dict(collate_fn(rows))
            queued = manager._create_rollouts(dict(batch.non_tensor_batch), is_train=True)
        for rollout in queued:
            with framework():
                task = manager._get_rollout(rollout.rollout_id).input
                manager._delete_rollout(rollout.rollout_id)
            yield as_agent_reads(task)

    return call
