"""MultiTurnSFTDataset and its collator."""

from collections.abc import Callable, Iterator
from typing import Any

from pixelproof import Call, Job, Returned, RowInput, framework, write_data
from pixelproof.processors.qwen import images_in, prompt_limit, turns_in
from pixelproof.targets.verl.rl import rl_record, verl_processor


def sft_record(row: RowInput) -> dict[str, Any]:
    record = rl_record(row)
    record["messages"] = [*record.pop("prompt"), {"role": "assistant", "content": str(row.id)}]
    return record


def sft_opener() -> Callable[[Job], Any]:
    from omegaconf import OmegaConf
    from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

    processor = verl_processor()

    def open_dataset(job: Job) -> Any:
        files = write_data(job, sft_record)
        config = OmegaConf.create({"pad_mode": "no_padding", "max_length": prompt_limit(job)})
        with framework(files):
            return MultiTurnSFTDataset(files, processor.tokenizer, config, processor)

    return open_dataset


def sft_returned(input_ids: Any, inputs: Any) -> Returned:
    turns = turns_in(verl_processor().tokenizer, input_ids)
    return Returned(int(turns["assistant"]), images_in(inputs), turns["user"])


def sft_dataset() -> Call:
    open_dataset = sft_opener()

    def call(job: Job) -> Iterator[Returned]:
        dataset = open_dataset(job)
        for index in range(len(dataset)):
            try:
                with framework():
                    item = dataset[index]
            except Exception as error:
                yield Returned(None, error=error)
            else:
                yield sft_returned(item["input_ids"], item.get("multi_modal_inputs"))

    return call


def sft_collator() -> Call:
    from verl.utils.dataset.dataset_utils import SFTTensorCollator

    open_dataset = sft_opener()

    def call(job: Job) -> Iterator[Returned]:
        dataset = open_dataset(job)
        with framework():
            items = [dataset[index] for index in range(len(dataset))]
        with framework(items):
            batch = SFTTensorCollator("no_padding")(items)
        inputs = batch["multi_modal_inputs"].tolist() if "multi_modal_inputs" in batch else []
        yield from map(sft_returned, batch["input_ids"].unbind(), inputs or [None] * len(items))

    return call
