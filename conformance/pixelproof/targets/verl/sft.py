"""MultiTurnSFTDataset, its collator, and the micro-batches of the SFT trainer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pixelproof import Call, Job, Processor, Returned, RowInput, framework, write_data
from pixelproof.processors.chat import row_answered
from pixelproof.targets.verl.config import configured, trainer_config
from pixelproof.targets.verl.micro_batches import engine_cutter, model_inputs, packed_tokens
from pixelproof.targets.verl.rl import item_tokens, rl_record, verl_processor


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


def sft_collate(processor: Processor) -> Callable[[Job], Any]:
    from verl.utils.dataset.dataset_utils import SFTTensorCollator

    open_dataset = sft_opener(processor)

    def collate(job: Job) -> Any:
        dataset = open_dataset(job)
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        with framework(items):
            return SFTTensorCollator("no_padding")(items)

    return collate


def sft_collator(processor: Processor) -> Call:
    collate = sft_collate(processor)

    def call(job: Job) -> list[Returned]:
        batch = collate(job)
        tokens = packed_tokens(processor, batch)
        inputs = batch["multi_modal_inputs"].tolist() if "multi_modal_inputs" in batch else []
        inputs = inputs or [None] * len(tokens)
        return list(map(processor.read, map(row_answered, tokens), inputs, tokens))

    return call


def sft_micro_batches(processor: Processor) -> Call:
    from verl.utils import tensordict_utils

    collate, cut = sft_collate(processor), engine_cutter(dynamic=True)

    def call(job: Job) -> Iterator[Returned]:
        batch = collate(job)
        with framework():
            data = tensordict_utils.get_tensordict(batch)
        for part, _ in cut(data):
            tokens, inputs = packed_tokens(processor, part), part.get("multi_modal_inputs", [])
            yield from model_inputs(processor, list(map(row_answered, tokens)), inputs, tokens)

    return call
