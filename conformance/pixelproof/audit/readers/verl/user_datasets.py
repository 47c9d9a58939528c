"""A user's files through RLHFDataset or MultiTurnSFTDataset, under the job's own settings."""

import io
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from math import log2
from typing import Any

from pixelproof import Reader, Returned, framework
from pixelproof.api.data_format import ROW, JobOptions, Staged, TracedRow
from pixelproof.audit.readers.token_counts import Media, TokenCounter, areas_in
from pixelproof.audit.readers.verl import launch
from pixelproof.audit.readers.verl.forecasts import rl_forecasts
from pixelproof.audit.readers.verl.launch import RL, SFT, Launcher, data_settings, given, setting
from pixelproof.audit.readers.verl.outcomes import prompt_limits, rehearse
from pixelproof.audit.readers.verl.user_model import load_model
from pixelproof.frameworks.verl.event_loop import run_async
from pixelproof.processors.clip_tensors import fetched_clip
from pixelproof.simulator.launch_command import configured

_NO_LIMIT = 10**9
_PADDED_LENGTH = 32_768  # where a dataset pads and no limit was given; a longer row is read again
_SKIPPED = "Error processing one of the samples, skipping..."
# The only settings that a report shows: others in a launch command may be secrets.
_ECHOED = (
    *("prompt_key", "messages_key", "image_key", "video_key", "filter_overlong_prompts"),
    *("truncation", "pad_mode", "image_patch_size", "tool_config_path", "function_tool_path"),
    *("apply_chat_template_kwargs", "mm_processor_kwargs"),
)


class _UserDataset:
    """What the two datasets have in common."""

    kind: Any  # the dataset's class

    def __init__(self, trainer: Launcher, options: JobOptions) -> None:
        self.trainer, self.options = trainer, options
        self.launched = launch.job_config(trainer, options)
        self.data, self.limit = data_settings(trainer, options), options.max_prompt_length
        named = launch.launched_model(trainer, options)
        trusts = (
            setting(self.launched, f"{k}.trust_remote_code") for k in ("data", trainer.model_key)
        )
        self.model = load_model(options.processor, named, trust_remote_code=any(trusts))
        self.processor, self.tokenizer = self.model.processor, self.model.tokenizer
        self.templated = self.processor or self.tokenizer
        custom = setting(self.launched, f"{trainer.model_key}.custom_chat_template")
        templates = custom, self.templated.chat_template, self.tokenizer.chat_template
        self.templated.chat_template = next(filter(None, templates), None)
        self.notes = [
            f"data.{key} was not applied: all the rows were checked."
            for key in ("train_max_samples", "val_max_samples")
            if (self.data.get(key) or 0) > 0
        ]
        if named and not self.model.is_known:
            self.notes.append(f"No stand-in is of the family of {named}, so its tokens may differ.")
        if variables := [e.partition("=")[0] for e in options.overrides if launch.is_variable(e)]:
            self.notes.append(f"Environment variables were not applied: {', '.join(variables)}.")

    def config(self, **settings: Any) -> Any:
        from omegaconf import OmegaConf

        # No row is truncated, so the exception gives the length of each long one.
        ours = {"filter_overlong_prompts_workers": 0, "use_shm": False, "truncation": "error"}
        return OmegaConf.create(self.data | ours | settings)

    def reader(self, read: Any, **others: Any) -> Reader:
        trainer, options = self.trainer, self.options
        settings = {
            "through": self.kind.__name__,
            "processor": self.model.name,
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
            default_limit=data_settings(trainer, JobOptions())[trainer.limit_key],
            stand_in=self.model.is_stand_in,
            batch_size=self.batch_size(),
            most_rows=max(self.data.get("train_max_samples") or 0, 0) or None,
            refusal=self.model.refusal,
            **{"limit": self.limit, **others},
        )

    def batch_size(self) -> int:
        """VERL's default counts only where the launch command names the training files too."""
        if self.options.train_files:
            return int(self.data.get("gen_batch_size") or self.data["train_batch_size"])
        keys = "data.gen_batch_size", "data.train_batch_size"
        return int(next(filter(None, (given(self.trainer, self.options, k) for k in keys)), 0))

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
            areas = areas_in(item.get("multi_modal_inputs") or {}, self.processor)
            return TracedRow(returned, len(ids), areas=areas)
        pads = (
            getattr(self.processor, f"{medium}_token_id", None) for medium in ("image", "video")
        )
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


class _RlJob(_UserDataset):
    def __init__(self, options: JobOptions) -> None:
        from verl.utils.dataset import rl_dataset

        super().__init__(RL, options)
        if not options.has_launch_command:
            self.data["filter_overlong_prompts"] = True
        self.kind = rl_dataset.RLHFDataset
        own_code = ("custom_cls.path", "tool_config_path", "function_tool_path")
        if any(setting(self.launched.data, key) for key in own_code):
            sys.dont_write_bytecode = True  # into the user's folders
        if custom := (self.data.get("custom_cls") or {}).get("path"):
            is_known = hasattr(rl_dataset, "get_dataset_class")
            self.kind = rl_dataset.get_dataset_class(self.config()) if is_known else self.kind
            self.notes.append(f"data.custom_cls {custom} was {'used' if is_known else 'not used'}.")
        names = ("process_multi_modal_info", "process_vision_info")
        # From 0.7 an item contains messages, which the agent loop opens by one of these.
        self.open_media = next(
            (getattr(self.kind, n) for n in names if hasattr(self.kind, n)), None
        )
        self.limits = []  # on a prompt's tokens, in a job that can be rehearsed
        if hasattr(rl_dataset.RLHFDataset, names[0]):  # from 0.8
            filtered = [self.data[RL.limit_key]] if self.data["filter_overlong_prompts"] else []
            self.limits = [*prompt_limits(self.launched), *filtered]
        if not (self.limits and options.has_launch_command):
            needs = "a launch command" if self.limits else "VERL 0.8 or newer"
            self.notes.append(f"The agent loop and the reward were not run. That needs {needs}.")
        sizer = getattr(self.processor, "image_processor", None)
        self.counter = sizer and TokenCounter(
            self.processor, self.data.get("mm_processor_kwargs") or {}
        )
        self.patch = getattr(sizer, "patch_size", 14)
        self.filter_patch = self.data.get("image_patch_size") or self.patch
        if self.filter_patch != self.patch and self.data["filter_overlong_prompts"]:
            self.notes.append(
                f"data.image_patch_size is {self.filter_patch} and the processor's {self.patch}, "
                f"so the filter miscounts image tokens. Set data.image_patch_size={self.patch}."
            )

    def open(self, files: list[str], *, filter: bool) -> Any:
        config = self.config(
            filter_overlong_prompts=filter, max_prompt_length=self.limit or _NO_LIMIT
        )
        with framework():
            dataset = self.kind(
                data_files=list(files),
                tokenizer=self.tokenizer,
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
        return row._replace(returned=Returned(number, dropped=True), output=output, group_key="")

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
        """Open a row's media as the agent loop does, and count its tokens."""
        assert self.open_media
        with framework():
            item = dataset[index]
        messages, images, videos = item["raw_prompt"], None, None
        is_rehearsed = bool(self.limits) and self.options.has_launch_command
        try:
            if self.processor:
                with framework():
                    images, videos, *_ = run_async(self.open_media(messages, patch, dataset.config))
            in_text, media = self._count(dataset, messages, images or [], videos or [])
        except Exception as error:  # the rehearsal shows whether that ends the job
            group_key = type(error).__name__ if is_rehearsed else ""
            return TracedRow(Returned(number, error=error), group_key=group_key)
        returned = Returned(number, images or [], clips=list(map(fetched_clip, videos or ())))
        tokens = in_text + media.tokens
        exceeded = [
            bool(self.limit and tokens > limit) for limit in self.limits or [self.limit or 0]
        ]
        row = TracedRow(
            returned, tokens, any(exceeded), image_tokens=media.tokens, areas=media.areas
        )
        if is_rehearsed or (self.limits and row.overlong):
            return row._replace(group_key=repr((exceeded, self._group_key(item, returned))))
        return row

    def _count(
        self, dataset: Any, messages: Any, images: list[Any], videos: list[Any]
    ) -> tuple[int, Media]:
        template = dict(self.data.get("apply_chat_template_kwargs") or {})
        if tools := getattr(dataset, "tool_schemas", None):
            template["tools"] = tools
        text = self.templated.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **template
        )
        ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        if not (self.counter and (images or videos)):
            return len(ids), Media(0)
        return len(ids), self.counter.media(text, ids, images, videos)

    def _group_key(self, item: Any, returned: Returned) -> tuple[object, ...]:
        """Return what decides a row's way through the agent loop and the reward."""
        keys = "agent_name", "data_source", self.data.get("reward_fn_key")
        reward = item.get("reward_model")
        truth = str(reward.get("ground_truth")).strip() if isinstance(reward, dict) else ""
        form = re.match(r"-?\d+$|(-?\d*\.\d+$)|([\[{])|(.)|()", truth, re.S)  # 1, 1.5, JSON, text
        rates = {round(4 * log2(clip.rate)) for clip in returned.clips if clip.rate}
        media = len(returned.images), len(returned.clips), sorted(rates)
        return [str(item.get(key)) for key in keys], form and form.lastindex, media


def rl_reader(options: JobOptions) -> Reader:
    job = _RlJob(options)
    reader = partial(job.reader, job.read, load=lambda files: job.open(files, filter=False))
    if not job.limits:
        return reader(needs_validation=True)
    model, folder = RL.model_key, job.model.folder
    config = configured(job.launched, {f"{model}.path": folder, f"{model}.tokenizer_path": None})
    if job.model.is_stand_in:
        config = configured(config, {f"{model}.hf_config_path": None})
    is_complete = launch.is_complete(RL, options)
    kind = job.processor.config.model_type if job.processor and job.model.is_known else ""
    forecasts = (
        rl_forecasts(config, kind, is_complete=is_complete) if options.has_launch_command else ()
    )
    return reader(
        limit=min(job.limits) if job.limit else None,
        rehearse=partial(rehearse, config, is_complete),
        forecasts=tuple(forecasts),
        needs_validation=True,
    )


class _SftJob(_UserDataset):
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
            return self.kind(list(files), self.tokenizer, config, self.processor)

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
