"""A user's files through RLHFDataset or MultiTurnSFTDataset, under the job's own settings."""

import io
import os
import re
import traceback
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from pixelproof import Reader, Returned, framework
from pixelproof.model.data_format import ROW, JobOptions, Staged, TracedRow
from pixelproof.processors.clips import fetched_clip
from pixelproof.targets.verl.event_loop import run_async
from pixelproof.targets.verl.launch import (
    RL,
    SFT,
    STAND_IN,
    Trainer,
    data_settings,
    given,
    is_variable,
)
from pixelproof.targets.verl.rl import verl_processor

_NO_LIMIT = 10**9
_PADDED_LENGTH = 32_768  # where a dataset pads and no limit was given; a longer row is read again
_SKIPPED = "Error processing one of the samples, skipping..."
# The only settings that a report shows: others in a launch command may be secrets.
_ECHOED = (
    *("prompt_key", "messages_key", "image_key", "video_key", "filter_overlong_prompts"),
    *("truncation", "pad_mode", "image_patch_size", "tool_config_path", "function_tool_path"),
    *("apply_chat_template_kwargs", "mm_processor_kwargs"),
)


class _Job:
    """What the two datasets have in common."""

    kind: Any  # the dataset's class

    def __init__(self, trainer: Trainer, options: JobOptions) -> None:
        self.trainer, self.options = trainer, options
        self.folder = "" if options.processor == STAND_IN else options.processor
        self.data, self.limit = data_settings(trainer, options), options.max_prompt_length
        self.processor = verl_processor(
            os.path.expanduser(self.folder),  # noqa: PTH111 - it may be a name, with a slash to keep
            trust_remote_code=bool(self.data.get("trust_remote_code")),
        )
        self.notes = [
            f"data.{key} was not applied: all the rows were checked."
            for key in ("train_max_samples", "val_max_samples")
            if (self.data.get(key) or 0) > 0
        ]
        if variables := [e.partition("=")[0] for e in options.overrides if is_variable(e)]:
            self.notes.append(f"Environment variables were not applied: {', '.join(variables)}.")

    def config(self, **settings: Any) -> Any:
        from omegaconf import OmegaConf

        # No row is truncated, so the exception gives the length of each long one.
        ours = {"filter_overlong_prompts_workers": 0, "use_shm": False, "truncation": "error"}
        return OmegaConf.create(self.data | ours | settings)

    def reader(self, read: Any, **functions: Any) -> Reader:
        trainer, options = self.trainer, self.options
        settings = {
            "through": self.kind.__name__,
            "processor": self.folder or "a stand-in for Qwen2.5-VL",
            "defaults": f"VERL's {trainer.config_name}",
            **({"config": options.config} if options.config else {}),
            **({"batch size": str(self.batch_size())} if self.batch_size() else {}),
            f"data.{trainer.limit_key}": str(self.limit or "none given"),
            **{
                f"data.{k}": str(self.data[k])
                for k in _ECHOED
                if self.data.get(k) not in (None, {})
            },
        }
        return Reader(
            read,
            settings=settings,
            notes=self.notes,
            limit=self.limit,
            default_limit=data_settings(trainer, JobOptions())[trainer.limit_key],
            stand_in=not self.folder,
            batch_size=self.batch_size(),
            **functions,
        )

    def batch_size(self) -> int:
        return 0

    def tokenized(self, dataset: Any, index: int) -> tuple[Any, Exception | None]:
        """Get an item whole, with the exception that its length has caused, if any."""
        attribute = self.trainer.limit_key
        try:
            with framework():
                return dataset[index], None
        except Exception as error:
            length = re.search(r"(?:sequence_length=|Prompt length )(\d+)", str(error))
            if not length:
                raise
            usual = getattr(dataset, attribute)
            setattr(dataset, attribute, int(length[1]))
            try:
                return dataset[index], error if self.limit else None
            finally:
                setattr(dataset, attribute, usual)

    def measured(self, returned: Returned, item: Any, too_long: Exception | None) -> TracedRow:
        """Report a tokenized item, and what the job's `truncation` does to it."""
        ids, side = item["input_ids"], self.data.get("truncation", "error")
        ids = ids[item["attention_mask"] == 1] if "attention_mask" in item else ids
        if not (too_long and self.limit):
            return TracedRow(returned, len(ids))
        pads = (getattr(self.processor, f"{each}_token_id", None) for each in ("image", "video"))
        image_tokens = sum(map(ids.tolist().count, pads))
        row = TracedRow(returned, len(ids), overlong=True, image_tokens=image_tokens)
        if side == "error":
            return row._replace(returned=Returned(returned.id, error=too_long))
        from_left = side == "left" and self.data.get("pad_mode") != "no_padding"
        lost = ids[: -self.limit] if from_left else ids[self.limit :]
        if getattr(self.processor, "image_token_id", None) in lost.tolist():
            said = f"truncation={side} cuts an image's tokens and keeps its pixels"
            return row._replace(output=said)
        return row._replace(is_cut=True, output=f"truncation={side} cuts {len(lost)} tokens")


class _RlJob(_Job):
    def __init__(self, options: JobOptions) -> None:
        from verl.utils.dataset import rl_dataset

        super().__init__(RL, options)
        if not options.has_launch_command:
            self.data["filter_overlong_prompts"] = True
        self.kind = rl_dataset.RLHFDataset
        if custom := (self.data.get("custom_cls") or {}).get("path"):
            is_known = hasattr(rl_dataset, "get_dataset_class")
            self.kind = rl_dataset.get_dataset_class(self.config()) if is_known else self.kind
            self.notes.append(f"data.custom_cls {custom} was {'used' if is_known else 'not used'}.")
        names = ("process_multi_modal_info", "process_vision_info")
        # From 0.7 an item contains messages, which the agent loop opens by one of these.
        self.open_media = next(
            (getattr(self.kind, n) for n in names if hasattr(self.kind, n)), None
        )
        self.cuts_text = hasattr(self.kind, names[0])  # the agent loop does from 0.8
        self.patch = getattr(self.processor.image_processor, "patch_size", 14)
        self.filter_patch = self.data.get("image_patch_size") or self.patch
        if self.filter_patch != self.patch and self.data["filter_overlong_prompts"]:
            self.notes.append(
                f"data.image_patch_size is {self.filter_patch} and the processor's {self.patch}, "
                f"so the filter miscounts image tokens. Set data.image_patch_size={self.patch}."
            )

    def batch_size(self) -> int:
        sizes = (given(RL, self.options, f"data.{key}_batch_size") for key in ("gen", "train"))
        return int(next(filter(None, sizes), 0))

    def open(self, files: list[str], *, filter: bool) -> Any:
        config = self.config(
            filter_overlong_prompts=filter, max_prompt_length=self.limit or _NO_LIMIT
        )
        with framework():
            dataset = self.kind(
                data_files=list(files),
                tokenizer=self.processor.tokenizer,
                config=config,
                processor=self.processor,
            )
        dataset.max_prompt_length = self.limit or _PADDED_LENGTH
        return dataset

    def read(self, staged: Staged) -> Iterator[TracedRow]:
        said = io.StringIO()
        with redirect_stdout(said), redirect_stderr(said):
            dataset = self.open(staged.files, filter=self.data["filter_overlong_prompts"])
        return self._rows(dataset, staged, said.getvalue().split(_SKIPPED)[1:])

    def _rows(self, dataset: Any, staged: Staged, tracebacks: list[str]) -> Iterator[TracedRow]:
        kept = list(dataset.dataframe[ROW])
        for index, number in enumerate(kept):
            if number in staged.records:
                yield self._traced(dataset, index, number)
        if staged.records.keys() - set(kept):
            yield from self._lost(self.open(staged.files, filter=False), set(kept), tracebacks)

    def _lost(self, whole: Any, kept: set[int], tracebacks: list[str]) -> Iterator[TracedRow]:
        """Tell why the filter dropped each row. Its tracebacks come in order, and name none."""
        numbers = enumerate(whole.dataframe[ROW])
        lost = [self._dropped(whole, at, number) for at, number in numbers if number not in kept]
        raised = [row for row in lost if row.output]
        if len(raised) != len(tracebacks):
            raised = [row for row in lost if row.output or not row.overlong]
        ids = (row.returned.id for row in raised)
        said = dict(zip(ids, tracebacks, strict=True)) if len(raised) == len(tracebacks) else {}
        for row in lost:
            output = said.get(row.returned.id, row.output)
            is_long = row.overlong or bool(self.limit and row.tokens is None and not output)
            yield row._replace(output=output, overlong=is_long)

    def _dropped(self, whole: Any, index: int, number: int) -> TracedRow:
        row = self._traced(whole, index, number)
        error = None if row.overlong else row.returned.error
        if self.open_media and self.filter_patch != self.patch and row.tokens:
            counted = self._opened(whole, index, number, self.filter_patch).tokens
            row = row._replace(tokens=max(row.tokens, counted or 0))
        output = "".join(traceback.format_exception(error)) if error else ""
        return row._replace(returned=Returned(number, dropped=True), output=output)

    def _traced(self, dataset: Any, index: int, number: int) -> TracedRow:
        try:
            if self.open_media:
                return self._opened(dataset, index, number, self.patch)
            item, too_long = self.tokenized(dataset, index)
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        media = item["multi_modal_data"]
        clips = list(map(fetched_clip, media.get("video") or ()))
        return self.measured(
            Returned(number, media.get("image") or [], clips=clips), item, too_long
        )

    def _opened(self, dataset: Any, index: int, number: int, patch: int) -> TracedRow:
        """Open a row's media as the agent loop does, and say what the loop makes of its length."""
        assert self.open_media
        with framework():
            messages = dataset[index]["raw_prompt"]
            opening = self.open_media(messages, patch, dataset.config)
            images, videos, *_ = run_async(opening)
        returned = Returned(number, images or [], clips=list(map(fetched_clip, videos or ())))
        tokens, in_images = (None, 0) if videos else self._count(dataset, messages, images or [])
        if not (self.limit and tokens and tokens > self.limit):
            return TracedRow(returned, tokens)
        is_cut = self.cuts_text and not images
        loop = "cuts off its start" if is_cut else "cannot take a prompt that is too long"
        said = f"the dataset keeps the row, and the agent loop {loop}"
        return TracedRow(
            returned, tokens, overlong=True, is_cut=is_cut, output=said, image_tokens=in_images
        )

    def _count(self, dataset: Any, messages: Any, images: list[Any]) -> tuple[int | None, int]:
        """Count all tokens, and those of images. By arithmetic, since the processor is slow."""
        processor, sizer = self.processor, self.processor.image_processor
        template = dict(self.data.get("apply_chat_template_kwargs") or {})
        if tools := getattr(dataset, "tool_schemas", None):
            template["tools"] = tools
        text = processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **template
        )
        ids = processor.tokenizer(text, add_special_tokens=False)["input_ids"]
        if not images:
            return len(ids), 0
        if not (hasattr(sizer, "get_number_of_image_patches") and hasattr(sizer, "merge_size")):
            return None, 0
        if ids.count(processor.image_token_id) != len(images):  # the processor may raise
            ids = list(processor(text=[text], images=images)["input_ids"][0])
            return len(ids), ids.count(processor.image_token_id)
        options = dict(self.data.get("mm_processor_kwargs") or {})
        if options.get("do_resize") is False:
            options |= {"min_pixels": 1, "max_pixels": _NO_LIMIT}
        patches = sum(sizer.get_number_of_image_patches(i.height, i.width, options) for i in images)
        in_images = patches // sizer.merge_size**2
        return len(ids) - len(images) + in_images, in_images


def rl_reader(options: JobOptions) -> Reader:
    job = _RlJob(options)
    return job.reader(job.read, load=lambda files: job.open(files, filter=False))


class _SftJob(_Job):
    def __init__(self, options: JobOptions) -> None:
        from verl.utils.dataset.dataset_utils import SFTTensorCollator
        from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

        super().__init__(SFT, options)
        self.kind, self.collate = MultiTurnSFTDataset, SFTTensorCollator(self.data["pad_mode"])
        if (self.data.get("custom_cls") or {}).get("path"):
            self.notes.append("data.custom_cls was not used: the rows went through VERL's class.")

    def open(self, files: list[str]) -> Any:
        config = self.config(max_length=self.limit or _NO_LIMIT)
        with framework():
            return self.kind(list(files), self.processor.tokenizer, config, self.processor)

    def read(self, staged: Staged) -> Iterator[TracedRow]:
        dataset = self.open(staged.files)
        numbers = enumerate(dataset.dataframe[ROW])
        return (self._traced(dataset, at, n) for at, n in numbers if n in staged.records)

    def _traced(self, dataset: Any, index: int, number: int) -> TracedRow:
        from transformers.image_utils import load_image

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
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        return self.measured(Returned(number, images, clips=clips), item, too_long)

    def batch(self, staged: Staged) -> list[Returned]:
        """Only an exception matters: each row's pixels were compared before."""
        dataset = self.open(staged.files)
        with framework():
            self.collate([dataset[index] for index in range(len(dataset))])
        return []


def sft_reader(options: JobOptions) -> Reader:
    job = _SftJob(options)
    return job.reader(job.read, load=job.open, batch=job.batch)
