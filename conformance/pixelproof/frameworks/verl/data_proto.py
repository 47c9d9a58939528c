"""DataProto and its operations."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pixelproof import Call, Job, Returned, RowInput, framework
from pixelproof.frameworks.qwen_vl_utils import QWEN_LIKE_LOADER
from pixelproof.frameworks.verl.rl_dataset import ROW, verl_processor


def proto_operations() -> dict[str, Callable[[Any, Any], Any]]:
    import torch
    from verl.protocol import DataProto, pad_dataproto_to_divisor, unpad_dataproto

    def reorder(batch: Any, indices: list[int]) -> Any:
        batch.reorder(torch.tensor(indices))
        return batch

    def union(batch: Any, _: None) -> Any:
        return batch.union(batch.pop([ROW], ["multi_modal_inputs"]))

    def union_arrays(batch: Any, _: None) -> Any:
        """Join two batches that both contain the row ids, and an equal array of boxes."""
        batch.non_tensor_batch["boxes"] = np.zeros((len(batch), 2, 4))
        return batch.union(batch.select([ROW], ["boxes"], deepcopy=True))

    def union_images(batch: Any, _: None) -> Any:
        return batch.union(batch.select([ROW], ["multi_modal_inputs"], deepcopy=True))

    return {
        "concat": lambda batch, stop: DataProto.concat([batch, batch[:stop]]),
        "chunk": lambda batch, parts: DataProto.concat(batch.chunk(parts)[::-1]),
        "split": lambda batch, size: DataProto.concat(batch.split(size)[::-1]),
        "select": lambda batch, indices: batch.select_idxs(indices),
        "slice": lambda batch, ends: batch.slice(*ends),
        "reorder": reorder,
        "repeat": lambda batch, times: batch.repeat(times, interleave=True),
        "tile": lambda batch, times: batch.repeat(times, interleave=False),
        "pad": lambda batch, divisor: pad_dataproto_to_divisor(batch, divisor)[0],
        "pad-unpad": lambda batch, n: unpad_dataproto(*pad_dataproto_to_divisor(batch, n)),
        "union": union,
        "union-arrays": union_arrays,
        "union-images": union_images,
        "mask": lambda batch, mask: batch.select_idxs(torch.tensor(mask)),
        "pickle": lambda batch, _: pickle.loads(pickle.dumps(batch)),
    }


def data_proto(*, extract: bool) -> Call:
    import torch
    from verl import DataProto
    from verl.utils.dataset.rl_dataset import collate_fn

    if extract:
        from verl.utils.model import extract_multi_modal_inputs
    processor, operations = verl_processor(), proto_operations()

    def item(row: RowInput) -> dict[str, Any]:
        """Make the id a tensor and the rest not, so that the two halves must move together."""
        images, number = [image.value for image in row.images], torch.tensor([row.id])
        with framework():
            inputs = dict(processor.image_processor(images, return_tensors="pt")) if images else {}
        text = list(row.text.encode())
        return {
            ROW: number,
            "input_ids": number,
            "raw_prompt_ids": text,
            "multi_modal_inputs": inputs,
        }

    def call(job: Job) -> Iterator[Returned]:
        shards = [list(map(item, shard)) for shard in job.shards]
        with framework():
            batch = DataProto.concat([DataProto.from_single_dict(collate_fn(s)) for s in shards])
        for name, argument in job.steps:
            in_place = name == "reorder" or name.startswith("union")
            with framework(
                None if in_place else [dict(batch.batch.items()), batch.non_tensor_batch]
            ):
                batch = operations[name](batch, argument)
        inputs = list(batch.non_tensor_batch["multi_modal_inputs"])
        numbers = batch.batch[ROW].flatten().tolist()
        if extract:
            with framework():
                joined = extract_multi_modal_inputs(inputs)
            counts = [len(row_inputs.get("image_grid_thw", ())) for row_inputs in inputs]
            rows = QWEN_LIKE_LOADER.read_batch(numbers, joined, counts)
        else:
            rows = list(map(QWEN_LIKE_LOADER.read, numbers, inputs))
        texts = [bytes(list(ids)).decode() for ids in batch.non_tensor_batch["raw_prompt_ids"]]
        return (row._replace(text=text) for row, text in zip(rows, texts, strict=True))

    return call
