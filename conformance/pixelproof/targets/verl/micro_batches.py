"""From the training batch to the micro-batches that the model is given."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from pixelproof import Call, Job, Processor, Returned, framework
from pixelproof.model.tensors import Tokens
from pixelproof.targets.verl.loop import Rollouts, items_of, reward_of
from pixelproof.targets.verl.rl import ROW, item_tokens

RANKS = 2
MICRO_BATCH_ROWS = 2


def balanced(batch: Any) -> Any:
    """Even out the tokens among the ranks, as the trainer does."""
    import torch
    from verl.utils.seqlen_balancing import calculate_workload, get_seqlen_balanced_partitions

    ranks = RANKS if len(batch) % RANKS == 0 else 1
    with framework():
        workloads = calculate_workload(batch.batch["attention_mask"].sum(-1))
        parts = get_seqlen_balanced_partitions(workloads, k_partitions=ranks, equal_size=True)
        order = [int(index) for part in parts for index in part]
        batch.reorder(torch.tensor(order))
    return batch


def model_inputs(
    processor: Processor, rows: Sequence[int | None], inputs: Any, tokens: list[Tokens]
) -> list[Returned]:
    """Report a micro-batch, with its images joined as the engine joins them for the model."""
    from verl.utils.model import extract_multi_modal_inputs

    with framework():
        joined = extract_multi_modal_inputs(inputs)
    return processor.read_batch(rows, joined, tokens)


def in_order(rows: list[Returned], order: list[int]) -> list[Returned]:
    """Put rows back where the framework says that it took them from."""
    return [row for _, row in sorted(zip(order, rows, strict=True), key=lambda pair: pair[0])]


def proto_micro_batches(processor: Processor) -> Call:
    """Balance a DataProto and cut it by its tokens, as the workers without an engine do."""
    rollouts = Rollouts(processor)
    rollouts.connect()
    import torch
    from verl.utils.seqlen_balancing import prepare_dynamic_batch

    def returned(part: Any) -> Iterator[Returned]:
        items = list(items_of(part))
        tokens = [item_tokens(item, processor) for item in items]
        inputs = part.non_tensor_batch["multi_modal_inputs"]
        rows = model_inputs(processor, [item[ROW] for item in items], inputs, tokens)
        return (row._replace(reward=reward_of(item)) for row, item in zip(rows, items, strict=True))

    def call(job: Job) -> list[Returned]:
        batch = rollouts.batch(job)
        if not job.steps:  # operations are checked against the order of the rows
            batch = balanced(batch)
        with framework():
            for _, indices in job.steps:
                batch.reorder(torch.tensor(indices))
            # The rows are short, so a least number of parts has to make it cut.
            limit, least = batch.batch["input_ids"].shape[1], min(3, len(batch))
            parts, places = prepare_dynamic_batch(
                batch, max_token_len=limit, min_num_micro_batch=least
            )
        rows = [row for part in parts for row in returned(part)]
        return in_order(rows, [index for indices in places for index in indices])

    return call


def tensordict_operations() -> dict[str, Callable[[Any, Any], Any]]:
    from verl.utils.tensordict_utils import (
        chunk_tensordict,
        concat_tensordict,
        index_select_tensor_dict,
        maybe_fix_3d_position_ids,
    )

    def send(data: Any, _: None) -> Any:
        """Send the batch to a worker, which first restores the axis that pickling loses."""
        received = pickle.loads(pickle.dumps(data))
        maybe_fix_3d_position_ids(received)
        return received

    return {
        "chunk": lambda data, parts: concat_tensordict(chunk_tensordict(data, parts)[::-1]),
        "select": index_select_tensor_dict,
        "reorder": index_select_tensor_dict,
        "pickle": send,
    }


def engine_cutter(*, dynamic: bool) -> Callable[[Any], list[tuple[Any, list[int]]]]:
    """Make the engine's function that cuts a TensorDict, into parts with their indices."""
    from verl.utils import tensordict_utils
    from verl.workers.engine.utils import prepare_micro_batches

    def cut(data: Any) -> list[tuple[Any, list[int]]]:
        size = MICRO_BATCH_ROWS if len(data) % MICRO_BATCH_ROWS == 0 else 1
        longest = int(data["input_ids"].offsets().diff().max())
        with framework():
            tensordict_utils.assign_non_tensor(
                data,
                use_dynamic_bsz=dynamic,
                max_token_len_per_gpu=MICRO_BATCH_ROWS * longest,
                micro_batch_size_per_gpu=size,
            )
            tensordict_utils.maybe_fix_3d_position_ids(data)
            parts, indices = prepare_micro_batches(data)
        in_turn = [list(range(start, start + size)) for start in range(0, len(data), size)]
        return list(zip(parts, indices or in_turn, strict=True))

    return cut


def packed_tokens(processor: Processor, part: Any) -> list[Tokens]:
    """Read a micro-batch as the engine gives it to the model: one sequence, cut at its offsets."""
    ids, positions = part["input_ids"].values(), part["position_ids"].values()
    return [
        processor.tokens(ids[start:stop], position_ids=positions[..., start:stop])
        for start, stop in pairwise(part["input_ids"].offsets().tolist())
    ]


def engine_micro_batches(processor: Processor, *, dynamic: bool) -> Call:
    rollouts = Rollouts(processor)
    rollouts.connect()
    from verl.workers.utils.padding import left_right_2_no_padding

    cut, operations = engine_cutter(dynamic=dynamic), tensordict_operations()

    def returned(part: Any) -> Iterator[Returned]:
        tokens = packed_tokens(processor, part)
        rows = model_inputs(processor, list(part[ROW]), part["multi_modal_inputs"], tokens)
        scored = zip(rows, part["rm_scores"], strict=True)
        return (row._replace(reward=float(scores.sum())) for row, scores in scored)

    def call(job: Job) -> list[Returned]:
        batch = rollouts.batch(job)
        if not job.steps:  # operations are checked against the order of the rows
            batch = balanced(batch)
        with framework():
            data = left_right_2_no_padding(batch.to_tensordict())
            for name, argument in job.steps:
                data = operations[name](data, argument)
        parts = cut(data)
        rows = [row for part, _ in parts for row in returned(part)]
        return in_order(rows, [index for _, indices in parts for index in indices])

    return call
