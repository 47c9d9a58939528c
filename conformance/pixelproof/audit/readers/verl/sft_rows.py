"""A user's files through MultiTurnSFTDataset or their own class, and its collator."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from pixelproof import Reader, Returned, framework
from pixelproof.api.data_format import (
    ROW,
    JobOptions,
    RemadeRow,
    Remake,
    Staged,
    TokenBudget,
    TracedRow,
)
from pixelproof.audit.readers.placeholders import unwritten_media, with_flaw
from pixelproof.audit.readers.verl import made_rows
from pixelproof.audit.readers.verl.launch import SFT, setting
from pixelproof.audit.readers.verl.user_dataset import NO_LIMIT, UserDataset
from pixelproof.processors.clip_tensors import fetched_clip


class _SftJob(UserDataset):
    class_name = "MultiTurnSFTDataset"

    def __init__(self, options: JobOptions) -> None:
        from verl.utils.dataset.dataset_utils import SFTTensorCollator

        super().__init__(SFT, options)
        self.collate = SFTTensorCollator(self.data["pad_mode"])

    @cached_property
    def kind(self) -> Any:
        from verl.utils import import_utils
        from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

        if not self.options.dataset_class:
            return MultiTurnSFTDataset
        own = self.data["custom_cls"]
        return import_utils.load_extern_object(own["path"], own["name"])

    def open(self, files: list[str]) -> Any:
        config = self.config(max_length=self.limit or NO_LIMIT)
        with framework():
            return self.kind(
                parquet_files=list(files),
                tokenizer=self.tokenizer,
                config=config,
                processor=self.processor,
                max_samples=-1,
            )

    def read(self, staged: Staged) -> Iterator[TracedRow]:
        dataset = self.open(staged.files)
        numbers = enumerate(dataset.dataframe[ROW])
        return (self._traced(dataset, at, n)[0] for at, n in numbers if n in staged.records)

    def remake(self, file: str, rows: int) -> Remake:
        dataset = self.open([file])

        def remade(number: int, record: Any) -> RemadeRow:
            if len(dataset) != rows:
                return made_rows.untied(dataset, rows)
            row, messages = self._traced(dataset, number, number)
            if messages is None and not row.returned.error:
                return RemadeRow(unchecked=made_rows.NOT_COMPARED)
            messages = messages or [{"role": "assistant", "content": ""}]
            return RemadeRow(self.made.record(record, messages), lambda: row)

        return remade

    def _traced(self, dataset: Any, index: int, number: int) -> tuple[TracedRow, Any]:
        """Also return the row's messages, if the dataset tells them."""
        from transformers.image_utils import load_image

        item = None
        try:
            item, too_long = self.tokenized(dataset, index)
            # Only our own processors can be inverted, so take what the user's one is given.
            messages = dataset._build_messages(dataset.dataframe.iloc[index].to_dict())
            parts = [
                part for m in messages if isinstance(m["content"], list) for part in m["content"]
            ]
            images = [load_image(part["image"]) for part in parts if part["type"] == "image"]
            videos = [part["video"] for part in parts if part["type"] == "video"]
            clips = [fetched_clip(video) for video in videos if hasattr(video, "shape")]
            render = partial(self.templated.apply_chat_template, tokenize=False)
            unwritten = unwritten_media(messages, render)
        except Exception as error:
            is_own_way = item is not None and self.options.dataset_class
            return TracedRow(Returned(number, error=None if is_own_way else error)), None
        row = self.measured(Returned(number, images, clips=clips), item, too_long)
        return with_flaw(row, unwritten), messages

    def batch(self, staged: Staged) -> list[Returned]:
        """Only an exception matters: each row's pixels were compared before."""
        dataset = self.open(staged.files)
        with framework():
            self.collate([dataset[index] for index in range(len(dataset))])
        return []

    def budget(self) -> TokenBudget | None:
        if not (self.options.has_launch_command and self.data.get("use_dynamic_bsz")):
            return None
        splits = ("ulysses_sequence", "ulysses", "context")
        ranks = max(setting(self.launched, f"engine.{name}_parallel_size") or 1 for name in splits)
        return TokenBudget("data.max_token_len_per_gpu", self.data["max_token_len_per_gpu"] * ranks)


def sft_reader(options: JobOptions) -> Reader:
    job = _SftJob(options)
    if options.dataset_class:
        return job.reader(job.read, remake=job.remake, budget=job.budget())
    return job.reader(job.read, load=job.open, batch=job.batch, budget=job.budget())
