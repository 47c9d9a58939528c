"""MultiTurnSFTDataset, and its collator."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from pixelproof import Call, Job, Processor, Returned, RowInput, framework, write_data
from pixelproof.frameworks.verl.config import trainer_config
from pixelproof.frameworks.verl.rl_dataset import item_tokens, rl_record, verl_processor
from pixelproof.processors.chat import row_answered
from pixelproof.simulator.launch_command import configured


def sft_record(row: RowInput, *, inline: bool) -> dict[str, Any]:
    record = rl_record(row, inline=inline)
    answer = [{"type": "text", "text": row.answer}] if inline else row.answer
    record["messages"] = [*record.pop("prompt"), {"role": "assistant", "content": answer}]
    return record


def sft_opener(processor: Processor, **settings: str) -> Callable[[Job], Any]:
    from omegaconf import OmegaConf
    from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

    loaded = verl_processor(processor.folder())
    defaults = OmegaConf.create(OmegaConf.to_container(trainer_config("sft_trainer_engine").data))

    def open_dataset(job: Job) -> Any:
        files = write_data(job, partial(sft_record, inline=job.inline))
        length = job.limit or processor.ample_length(job)
        config = configured(defaults, {"max_length": length, **settings})
        with framework(files):
            return MultiTurnSFTDataset(files, loaded.tokenizer, config, loaded)

    return open_dataset


def sft_dataset(processor: Processor, **settings: str) -> Call:
    open_dataset = sft_opener(processor, **settings)

    def returned(dataset: Any, index: int, job: Job) -> Returned:
        try:
            with framework():
                item = dataset[index]
        except Exception as error:
            return Returned(None, error=error)
        tokens = item_tokens(item, processor)
        # A cut may take the answer, and then only its place tells which row this is.
        number = None if job.limit else row_answered(tokens)
        return processor.read(number, item.get("multi_modal_inputs"), tokens)

    def call(job: Job) -> list[Returned]:
        dataset = open_dataset(job)
        return [returned(dataset, index, job) for index in range(len(dataset))]

    return call


def sft_collator(processor: Processor) -> Call:
    from verl.utils.dataset.dataset_utils import SFTTensorCollator

    open_dataset = sft_opener(processor)

    def call(job: Job) -> list[Returned]:
        dataset = open_dataset(job)
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        with framework(items):
            batch = SFTTensorCollator("no_padding")(items)
        # The engine gives the model one sequence, which the offsets cut into rows.
        ids, positions = batch["input_ids"].values(), batch["position_ids"].values()
        tokens = [
            processor.tokens(ids[start:stop], position_ids=positions[..., start:stop])
            for start, stop in pairwise(batch["input_ids"].offsets().tolist())
        ]
        inputs = batch["multi_modal_inputs"].tolist() if "multi_modal_inputs" in batch else []
        inputs = inputs or [None] * len(tokens)
        return list(map(processor.read, map(row_answered, tokens), inputs, tokens))

    return call
